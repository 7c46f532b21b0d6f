package trace

import (
	"bytes"
	"fmt"
)

// topic is something that a member which is not understood may say about a request.
type topic int

const (
	timeTopic topic = iota
	lengthTopic
	outputTopic
	blockTopic
	waitTopic
	contentTopic
	adapterTopic
	topics
)

// consequences finishes the warning about such a member.
var consequences = [topics]string{
	timeTopic:    `so the request has no time; call its arrival "timestamp"`,
	lengthTopic:  `so every id counts as a whole block; call the prompt's length "input_length"`,
	outputTopic:  `so the request generates no text; give a whole number as "output_length"`,
	blockTopic:   `so the block size is assumed; call it "block_size", or give -block-tokens`,
	waitTopic:    "so the request does not wait for another, and may come too early",
	contentTopic: "so prompts that differ only in their images or embeddings count as the same",
	adapterTopic: `so requests for different adapters share blocks; call an adapter's name "lora_name"`,
}

func topicOf(name []byte) (_ topic, bears bool) {
	switch string(name) {
	case "t", "ts", "time", "created", "created_at", "arrived_at", "start_time", "request_time":
		return timeTopic, true
	case "input_tokens", "input_len", "prompt_tokens", "prompt_len", "prompt_length", "num_prompt_tokens", "isl":
		return lengthTopic, true
	case "output_tokens", "output_len", "completion_tokens", "output_token_ids", "osl":
		return outputTopic, true
	case "block_tokens", "page_size", "trace_block_size":
		return blockTopic, true
	case "wait_for", "delay_ms":
		return waitTopic, true
	case "mm_hashes", "mm_features", "multi_modal_data", "image_data", "prompt_embeds":
		return contentTopic, true
	case "lora", "lora_request", "lora_int_id", "lora_adapter", "adapter", "adapter_name", "adapter_id":
		return adapterTopic, true
	}
	return timeTopic, bytes.HasPrefix(name, []byte("timestamp")) || bytes.HasPrefix(name, []byte("arrival"))
}

// noteUnread warns of the first member on each topic that the record leaves open otherwise.
func (f *file) noteUnread() {
	r, noted := &f.record, &f.reader.summary.unread
	if r.delay != nil && r.sessionID == nil {
		r.unread[waitTopic] = []byte("delay")
	}
	for i := range r.unread {
		if name := r.unread[i]; name != nil && noted[i] == nil && !f.settles(topic(i)) {
			noted[i] = f.locate(fmt.Errorf("%.40q is not understood, %s", name, consequences[i]))
		}
	}
}

// settles reports whether what is understood of the record leaves nothing open on a topic.
func (f *file) settles(t topic) bool {
	switch r := &f.record; t {
	case timeTopic, waitTopic:
		return r.time != nil
	case lengthTopic:
		return r.tokens != nil || r.format == tokenIDs
	case outputTopic:
		_, valid := parseCount(r.output, maxOutputTokens)
		return valid
	case blockTopic:
		return r.blockTokens != nil || f.reader.options.BlockTokens != 0
	case adapterTopic:
		return r.salt != 0
	default:
		return r.format != tokenIDs
	}
}
