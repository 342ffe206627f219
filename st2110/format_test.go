package st2110

import (
	"strings"
	"testing"
)

func hd(sampling string, depth int) Format {
	return Format{Width: 1920, Height: 1080, Rate: Rate{50, 1}, Sampling: sampling, Depth: depth}
}

func TestPixelGroups(t *testing.T) {
	// Bytes and pixels in a group at 8, 10, 12 and 16 bits.
	for samplings, want := range map[string][4][2]int{
		"YCbCr-4:2:2 CLYCbCr-4:2:2 ICtCp-4:2:2": {{4, 2}, {5, 2}, {6, 2}, {8, 2}},
		"YCbCr-4:4:4 ICtCp-4:4:4 RGB XYZ":       {{3, 1}, {15, 4}, {9, 2}, {6, 1}},
		"YCbCr-4:2:0":                           {{6, 4}, {15, 8}, {9, 4}, {12, 4}},
		"KEY":                                   {{1, 1}, {5, 4}, {3, 2}, {2, 1}},
	} {
		for sampling := range strings.FieldsSeq(samplings) {
			for i, depth := range []int{8, 10, 12, 16} {
				r, err := hd(sampling, depth).Raster()
				if got := [2]int{r.GroupBytes, r.GroupWidth * r.GroupLines}; err != nil || got != want[i] || r.Rows*r.RowBytes() != 1920*1080/got[1]*got[0] {
					t.Errorf("%s at %d bits: %+v, %v; want %v", sampling, depth, r, err, want[i])
				}
			}
		}
	}
}

func TestARowEndsInAWholeGroup(t *testing.T) {
	format := hd("RGB", 10)
	format.Width = 1366
	if r, _ := format.Raster(); r.RowBytes() != 342*15 {
		t.Errorf("%+v", r)
	}
}

func TestFormatLimits(t *testing.T) {
	for want, change := range map[string]func(*Format){
		"":                      func(f *Format) { f.Width, f.Height = 7680, 4320 },
		`sampling "YUV-4:2:2"`:  func(f *Format) { f.Sampling = "YUV-4:2:2" },
		"depth 9":               func(f *Format) { f.Depth = 9 },
		"width 7682 is outside": func(f *Format) { f.Width = 7682 },
		"width 1919 is odd":     func(f *Format) { f.Width = 1919 },
		"height 0 is outside":   func(f *Format) { f.Height = 0 },
		"height 487 is odd":     func(f *Format) { f.Height, f.Scan = 487, Interlaced },
		"cannot be interlaced":  func(f *Format) { f.Sampling, f.Scan = "YCbCr-4:2:0", Segmented },
		"frame rate 0/0":        func(f *Format) { f.Rate = Rate{} },
	} {
		format := hd("YCbCr-4:2:2", 10)
		change(&format)
		if _, err := format.Raster(); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
