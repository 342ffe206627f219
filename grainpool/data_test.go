package grainpool

import (
	"os"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/ingestd/ingestd/internal/test/testkit"
)

func fieldData() Spec {
	return Spec{
		ID: uuid.MustParse(testID), Label: "anc", Slices: DataGrainSize, SliceSize: 1, Grains: 4, Layout: Files, Hugepages: HugepagesRequire,
		Video: Video{MediaType: MediaData, FrameRate: Rate{30000, 1001}, Interlaced: true},
	}
}

func TestADataFlowHasMXLsBytes(t *testing.T) {
	d, spec := domainIn(t, testkit.Domain(t)), fieldData()
	w := mustCreate(t, d, spec, Created)
	writeGrain(w, 1001, DataGrainSize)
	expectEntries(t, flowPath(d, ""), "access data flow_def.json grains")
	expectBytes(t, "data", flowFile(t, d, "data")[24:208], bytesWith(t, 208, map[int]any{
		24: uint32(3), 32: []int64{60000, 1001}, 48: []uint32{4096, 4096}, 60: int32(-1), 136: uint32(1), 152: uint32(4), 200: uint64(1001),
	})[24:])
	expectBytes(t, "the slot", slotFile(t, d, spec, 1001), bytesWith(t, max(12288, os.Getpagesize()), map[int]any{
		0: []uint32{1, 4096}, 8: uint64(1001), 20: uint32(4096), 24: []uint16{4096, 4096}, 8192: pictureOf(1001),
	}))
	expectDefinition(t, d, `{"id": "`+testID+`", "label": "anc", "description": "anc", "parents": [],
		"format": "urn:x-nmos:format:data", "media_type": "video/smpte291", "grain_rate": {"numerator": 60000, "denominator": 1001},
		"tags": {"urn:x-nmos:tag:grouphint/v1.0": ["anc:Data"], "urn:x-ingestd:tag:grain": ["field"],
			"urn:x-ingestd:tag:format-version": ["1"], "urn:x-ingestd:tag:owner": [""]}}`)

	r, err := d.OpenData(spec.ID)
	testkit.Must(t, err)
	defer r.Close()
	if got := r.Info().Video; got != spec.Video {
		t.Errorf("it is described as %+v", got)
	}
	testkit.Must(t, w.Close())
	writeGrain(mustCreate(t, d, spec, Reused), 1002, DataGrainSize)
	grain, err := r.Read(1002, 0)
	testkit.Must(t, err)
	expectBytes(t, "the grain", grain.Payload, pictureOf(1002))

	spec.Slices = 100
	mustRefuse(t, d, spec, "4096 slices of 1 byte")
}

func TestEachKindHasItsOwnReaderAndReplacesTheOthers(t *testing.T) {
	d, id := domainIn(t, testkit.Domain(t)), uuid.MustParse(testID)
	testkit.Must(t, mustCreate(t, d, fieldData(), Created).Close())
	for kind, spec := range []Spec{small(Files), stereo(), fieldData()} {
		testkit.Must(t, mustCreate(t, d, spec, Replaced).Close())
		video, videoErr := d.Open(id)
		audio, audioErr := d.OpenAudio(id)
		data, dataErr := d.OpenData(id)
		for reader, err := range []error{videoErr, audioErr, dataErr} {
			if (err == nil) != (reader == kind) || err != nil && !strings.Contains(err.Error(), "it is not a") {
				t.Fatalf("reader %d of kind %d: %v", reader, kind, err)
			}
		}
		testkit.Must(t, []func() error{video.Close, audio.Close, data.Close}[kind]())
	}
}
