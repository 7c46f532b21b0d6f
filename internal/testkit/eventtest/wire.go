package eventtest

import (
	"encoding/binary"
	"slices"
)

// These are written from ZMTP 3.0, so that tests can also send what no library would.

// Greeting is the first 64 bytes of a peer without security.
func Greeting() []byte {
	greeting := make([]byte, 64)
	copy(greeting, "\xff\x00\x00\x00\x00\x00\x00\x00\x00\x7f\x03\x00NULL")
	return greeting
}

// Hello is all that a socket of some type, such as "PUB", sends before its messages.
func Hello(socketType string) []byte {
	property := binary.BigEndian.AppendUint32([]byte("\x0bSocket-Type"), uint32(len(socketType)))
	return append(Greeting(), Command("READY", append(property, socketType...))...)
}

// Command is a command frame.
func Command(name string, body []byte) []byte {
	return slices.Concat([]byte{4, byte(1 + len(name) + len(body)), byte(len(name))}, []byte(name), body)
}

// Message is the frames of one message.
func Message(frames ...[]byte) (wire []byte) {
	for i, frame := range frames {
		flags := byte(3) // long, and more follow
		if i == len(frames)-1 {
			flags = 2
		}
		wire = append(binary.BigEndian.AppendUint64(append(wire, flags), uint64(len(frame))), frame...)
	}
	return wire
}

// Numbered is a message as engines publish and replay them.
func Numbered(topic string, seq uint64, payload []byte) []byte {
	return Message([]byte(topic), binary.BigEndian.AppendUint64(nil, seq), payload)
}
