package results

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/mem"

	"github.com/tierstat/tierstat/internal/view"
)

// Hardware is a machine. What could not be found out is empty or zero.
type Hardware struct {
	CPUModel string `json:"cpu_model"`
	// Cores is the number that the process may use, which a container may limit.
	Cores       int    `json:"cores"`
	MemoryBytes uint64 `json:"memory_bytes"`
	OS          string `json:"os"`
	Arch        string `json:"arch"`
	GoVersion   string `json:"go_version"`
}

// ReadHardware returns all that it can find out, and an error for the rest.
func ReadHardware(ctx context.Context) (Hardware, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	facts := Hardware{Cores: runtime.GOMAXPROCS(0), OS: runtime.GOOS, Arch: runtime.GOARCH, GoVersion: runtime.Version()}
	processors, cpuErr := cpu.InfoWithContext(ctx)
	if len(processors) > 0 {
		facts.CPUModel = processors[0].ModelName
	} else if cpuErr == nil {
		cpuErr = errors.New("the system lists no processor")
	}
	memory, memoryErr := mem.VirtualMemoryWithContext(ctx)
	if memoryErr == nil {
		facts.MemoryBytes = memory.Total
	}
	return facts, errors.Join(cpuErr, memoryErr)
}

// String gives the facts on one line.
func (f Hardware) String() string {
	text := fmt.Sprintf("%d cores", f.Cores)
	if f.CPUModel != "" {
		text += " of " + f.CPUModel
	}
	if f.MemoryBytes > 0 {
		text += ", " + view.Bytes(float64(f.MemoryBytes))
	}
	return fmt.Sprintf("%s, %s/%s, %s", text, f.OS, f.Arch, f.GoVersion)
}
