package spelling

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/ingestd/ingestd/internal/textfile"
)

// Names are those that ST 2110-20 defines for one key. The first is the default.
type Names []string

// The names of colorimetry, TCS and RANGE.
var (
	Colorimetries = Names{"BT709", "BT601", "BT2020", "BT2100", "ST2065-1", "ST2065-3", "XYZ", "ALPHA", "UNSPECIFIED"}
	Transfers     = Names{"SDR", "PQ", "HLG", "LINEAR", "BT2100LINPQ", "BT2100LINHLG", "ST2065-1", "ST428-1", "DENSITY", "ST2115LOGS3", "UNSPECIFIED"}
	Ranges        = Names{"NARROW", "FULLPROTECT", "FULL"}
)

var (
	label = regexp.MustCompile(`^[A-Z0-9_.-]{1,32}$`)
	// recommendation finds the number of an ITU-R recommendation. RFC 4175 adds the edition, and ST 2110 does not.
	recommendation = regexp.MustCompile(`^(?:ITU-?R?[._-]?)?(?:BT|REC)[._-]?(\d+)(?:-\d)?$`)
	punctuation    = strings.NewReplacer(".", "", "_", "", "-", "")
)

// Read returns a name as the standard spells it or, if the standard does not have it, in capitals.
func (known Names) Read(text string) (name string, standard bool, err error) {
	written := strings.ToUpper(text)
	if !label.MatchString(written) {
		return "", false, fmt.Errorf("%s is not a name like %s", textfile.Excerpt(text), known[0])
	}
	bare := punctuation.Replace(recommendation.ReplaceAllString(written, "BT$1"))
	for _, name := range known {
		if punctuation.Replace(name) == bare {
			return name, true, nil
		}
	}
	return written, false, nil
}
