package sizing

import (
	"flag"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/cmd/tierstat/internal/cli"
)

func parse(line string) (sizes Sizes, model Model, err error) {
	var f Flags
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	f.Register(flags)
	if _, err := cli.Parse(flags, strings.Fields(line), "", io.Discard); err != nil {
		return nil, Model{}, err
	}
	model, err = f.Model()
	return f.Sizes, model, err
}

func TestFlagsGiveTheBytesOfAToken(t *testing.T) {
	for line, want := range map[string]int64{
		"":                            0,
		"-model testdata/config.json": 327_680,
		"-model testdata -kv-bits 8":  163_840,
		"-model testdata -tp 16":      655_360,
		"-token-bytes 320KiB":         327_680,
		"-token-bytes 70272":          70_272,
	} {
		_, model, err := parse(line)
		require.NoError(t, err, line)
		assert.Equal(t, want, model.TokenBytes, line)
	}
}

func TestSizesBecomeWholeBlocksInOrder(t *testing.T) {
	sizes, _, err := parse("-token-bytes 1 -sizes 1TiB,3000,64gib,1.5GB -sizes 64Gi")
	require.NoError(t, err)
	blocks, err := sizes.Blocks(160 << 20)
	require.NoError(t, err)
	assert.Equal(t, []int{8, 409, 3000, 6553}, blocks)
	_, err = sizes.Blocks(2 << 30)
	assert.ErrorContains(t, err, "1.5GB is less than one block")
}

func TestAMistakenFlagIsAUsageErrorThatNamesIt(t *testing.T) {
	for line, cause := range map[string]string{
		"-sizes 64GiB":                   "needs -model or -token-bytes",
		"-sizes 10k":                     `"10k" is not a size`,
		"-sizes 10,000":                  `"000" is not a size`,
		"-sizes -5":                      `"-5" is not a size`,
		"-sizes 9EiB":                    "up to 1EiB",
		"-kv-bits 8":                     "-kv-bits needs -model",
		"-kv-bits 4 -model testdata":     "want 8 or 16",
		"-tp 8 -token-bytes 1":           "-tp needs -model",
		"-tp 0 -model testdata":          "from 1 to 1024",
		"-token-bytes 0":                 "from 1 byte",
		"-token-bytes 1 -model testdata": "not both",
	} {
		_, _, err := parse(line)
		assert.ErrorAs(t, err, new(cli.UsageError), line)
		assert.ErrorContains(t, err, cause, line)
	}
}
