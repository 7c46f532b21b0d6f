package servertest_test

import (
	"io"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/internal/testkit/servertest"
)

func TestAProcessEndsWithATestBinaryThatPanics(t *testing.T) {
	const asParent = "SERVERTEST_AS_PARENT"
	if os.Getenv(asParent) != "" {
		child := exec.Command("sleep", "100")
		child.Stdout = os.Stdout
		servertest.Start(t, child)
		go panic("as a time-out does, with no cleanup")
		select {}
	}

	// The pipe ends once the parent and the child have both let go of it.
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	defer reader.Close()
	parent := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env, parent.Stdout = append(os.Environ(), asParent+"=1"), writer
	process := servertest.Start(t, parent)
	require.NoError(t, writer.Close())
	process.Await(t, "as a time-out does")

	require.NoError(t, reader.SetReadDeadline(time.Now().Add(servertest.Timeout)))
	_, err = io.ReadAll(reader)
	require.NoError(t, err)
}
