package target

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestThePublicURLHasNoCredentials(t *testing.T) {
	for _, text := range []string{"https://u:secret@h:1/p", "https://secret@h:1/p", "HTTPS://h:1/p?key=secret#secret", "https://u:se@cret@h:1/p"} {
		e, err := ParseEndpoint(text)
		require.NoError(t, err)
		assert.Equal(t, "https://h:1/p", e.String())
	}
}

func TestABadURLIsRefusedWithoutBeingQuoted(t *testing.T) {
	for _, text := range []string{"h:1", "ftp://secret@h", "http://", "http://u:secret%@h", "http://u:12/secret@h", "http://secret#x@h"} {
		_, err := ParseEndpoint(text)
		require.Error(t, err, text)
		assert.NotContains(t, err.Error(), "secret")
	}
}
