package pixels

import "github.com/ingestd/ingestd/internal/vmem"

// Batch collects lines, and writes them in one stretch. Streaming stores slow down
// when ordinary ones come in between, as they do while packets are being parsed.
type Batch struct {
	write *lineFunc
	count int
	jobs  []job
	// carried has a line of wire bytes for each job whose source is a canvas's carry.
	carried [][lineBytes]byte
}

// NewBatch returns a batch that runs by itself when it holds so many stretches of lines.
func NewBatch(size int) *Batch {
	return &Batch{jobs: vmem.Touched[job](size + 1), carried: vmem.Touched[[lineBytes]byte](size)}
}

// add returns the place of a new job.
func (b *Batch) add(write *lineFunc) int {
	if b.write != write || b.count == len(b.carried) {
		b.Run()
		b.write = write
	}
	b.count++
	return b.count - 1
}

// Run writes what has been put. Until then, the sources must stay and the grains lack those pixels.
func (b *Batch) Run() {
	if b.count > 0 {
		b.write.run(b.jobs[:b.count+1])
		b.count = 0
	}
}
