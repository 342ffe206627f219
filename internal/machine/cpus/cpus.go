// Package cpus chooses polling cores, pins threads to them and keeps other threads off them.
package cpus

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

const sysfs = "/sys/devices/system"

// Allowed lists the CPUs that the process had when it first asked.
var Allowed = sync.OnceValues(func() ([]int, error) {
	var set unix.CPUSet
	if err := unix.SchedGetaffinity(0, &set); err != nil {
		return nil, os.NewSyscallError("sched_getaffinity", err)
	}
	var list []int
	for cpu := 0; len(list) < set.Count(); cpu++ {
		if set.IsSet(cpu) {
			list = append(list, cpu)
		}
	}
	return list, nil
})

// Format writes a list as "0,1,4".
func Format(list []int) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(list), "[]"), " ", ",")
}

// readList reads a sysfs file in the kernel's notation, such as "0-3,8".
func readList(name string) (list []int) {
	text, _ := os.ReadFile(filepath.Join(sysfs, name)) // a missing file is an empty list
	for part := range strings.SplitSeq(strings.TrimSpace(string(text)), ",") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, err := strconv.Atoi(from)
		last, _ := strconv.Atoi(to)
		for cpu := first; err == nil && cpu <= last; cpu++ {
			list = append(list, cpu)
		}
	}
	return list
}

// Isolated lists the CPUs that the scheduler leaves alone.
func Isolated() []int { return readList("cpu/isolated") }

// Node is a CPU's NUMA node, or -1.
func Node(cpu int) int {
	for _, node := range readList("node/online") {
		if slices.Contains(readList(fmt.Sprintf("node/node%d/cpulist", node)), cpu) {
			return node
		}
	}
	return -1
}

// Check refuses a CPU that the host does not have.
func Check(cpu int) error {
	if online := readList("cpu/online"); len(online) > 0 && !slices.Contains(online, cpu) {
		return fmt.Errorf("this host has no core %d: its cores are %d to %d", cpu, online[0], online[len(online)-1])
	}
	return nil
}

// Choose returns the highest allowed CPU on a NUMA node, or on any if that has none.
// It never takes an isolated core unasked: those are set aside for someone.
func Choose(node int) (int, error) {
	allowed, err := Allowed()
	if err != nil {
		return 0, err
	}
	for _, cpu := range slices.Backward(allowed) {
		if node < 0 || Node(cpu) == node {
			return cpu, nil
		}
	}
	return allowed[len(allowed)-1], nil
}

// Pin confines a thread to some CPUs. Thread 0 is the caller's, which must be locked.
func Pin(thread int, list ...int) error {
	var set unix.CPUSet
	for _, cpu := range list {
		set.Set(cpu)
	}
	if err := unix.SchedSetaffinity(thread, &set); err != nil {
		return fmt.Errorf("cannot run on core %s: %w; choose cores that this process may use", Format(list), err)
	}
	return nil
}

// Vacate moves every thread off some CPUs, if any other is allowed.
// New threads inherit that. With no CPUs, it lets them all back.
func Vacate(list []int) error {
	allowed, err := Allowed()
	if err != nil {
		return err
	}
	rest := slices.DeleteFunc(slices.Clone(allowed), func(cpu int) bool { return slices.Contains(list, cpu) })
	if len(rest) == 0 {
		rest = allowed
	}
	// The second pass finds the threads that were being made during the first.
	for range 2 {
		tasks, err := os.ReadDir("/proc/self/task")
		if err != nil {
			return err
		}
		for _, task := range tasks {
			thread, _ := strconv.Atoi(task.Name())
			if err := Pin(thread, rest...); err != nil && !errors.Is(err, unix.ESRCH) {
				return err
			}
		}
	}
	return nil
}
