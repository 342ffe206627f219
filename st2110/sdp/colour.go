package sdp

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/ingestd/ingestd/internal/textfile"
	"github.com/ingestd/ingestd/st2110"
)

// The names that ST 2110-20 defines. The first of each is the default.
var (
	colorimetries = []string{"BT709", "BT601", "BT2020", "BT2100", "ST2065-1", "ST2065-3", "XYZ", "ALPHA", "UNSPECIFIED"}
	transfers     = []string{"SDR", "PQ", "HLG", "LINEAR", "BT2100LINPQ", "BT2100LINHLG", "ST2065-1", "ST428-1", "DENSITY", "ST2115LOGS3", "UNSPECIFIED"}
	ranges        = []string{"NARROW", "FULLPROTECT", "FULL"}
)

var (
	label = regexp.MustCompile(`^[A-Z0-9_.-]{1,32}$`)
	// spacedStandard finds "=ITU-R BT. 2020", whose spaces would otherwise end the value.
	spacedStandard = regexp.MustCompile(`(?i)(="?)(?:ITU-?R\s+)?(BT|ST|Rec)\.?\s*(\d)`)
	// recommendation finds the number of an ITU-R recommendation. RFC 4175 adds the edition, and ST 2110 does not.
	recommendation = regexp.MustCompile(`^(?:ITU-?R?[._-]?)?(?:BT|REC)[._-]?(\d+)(?:-\d)?$`)
	punctuation    = strings.NewReplacer(".", "", "_", "", "-", "")
)

// colour fills in the names that readers get in flow_def.json, as the standard spells them.
func (p parameters) colour(format *st2110.Format) (warnings []string, err error) {
	for _, field := range []struct {
		key   string
		known []string
		value *string
	}{
		{"colorimetry", colorimetries, &format.Colorimetry},
		{"tcs", transfers, &format.Transfer},
		{"range", ranges, &format.Range},
	} {
		written := strings.ToUpper(cmp.Or(p[field.key], field.known[0]))
		if !label.MatchString(written) {
			return nil, fmt.Errorf("%s %s is not a name like %s", field.key, textfile.Excerpt(p[field.key]), field.known[0])
		}
		standard := standardName(written, field.known)
		if standard == "" {
			warnings = append(warnings, fmt.Sprintf("%s %s is passed on as it is, and readers may not know it: ST 2110-20 has %s",
				field.key, written, strings.Join(field.known, ", ")))
		}
		*field.value = cmp.Or(standard, written)
	}
	return warnings, nil
}

func standardName(written string, known []string) string {
	bare := punctuation.Replace(recommendation.ReplaceAllString(written, "BT$1"))
	for _, name := range known {
		if punctuation.Replace(name) == bare {
			return name
		}
	}
	return ""
}
