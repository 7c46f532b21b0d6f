package version

import (
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEachWayOfBuildingGivesWhatItKnows(t *testing.T) {
	const commit = "38617e6aaaaabbbbbbbbbbccccccccccdddddddd"
	inClone := []debug.BuildSetting{{Key: "vcs", Value: "git"}, {Key: "vcs.revision", Value: commit}}
	for _, c := range []struct {
		version  string
		settings []debug.BuildSetting
		want     Build
	}{
		{"v1.2.3", inClone, Build{"v1.2.3", commit}},
		{"v1.2.3+dirty", inClone, Build{"v1.2.3+dirty", commit}},
		{"v1.2.3", nil, Build{"v1.2.3", "unknown"}},
		{"v0.0.0-20270102120000-38617e6aaaaa", nil, Build{"v0.0.0-20270102120000-38617e6aaaaa", "38617e6aaaaa"}},
		{"(devel)", nil, Build{"unknown", "unknown"}},
	} {
		assert.Equal(t, c.want, buildOf(&debug.BuildInfo{Main: debug.Module{Version: c.version}, Settings: c.settings}))
	}
}
