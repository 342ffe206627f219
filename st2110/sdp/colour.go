package sdp

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/ingestd/ingestd/internal/spelling"
	"github.com/ingestd/ingestd/st2110"
)

// spacedStandard finds "=ITU-R BT. 2020", whose spaces would otherwise end the value.
var spacedStandard = regexp.MustCompile(`(?i)(="?)(?:ITU-?R\s+)?(BT|ST|Rec)\.?\s*(\d)`)

// colour fills in the names that readers get in flow_def.json, as the standard spells them.
func (p parameters) colour(format *st2110.Format) (warnings []string, err error) {
	for _, field := range []struct {
		key   string
		known spelling.Names
		value *string
	}{
		{"colorimetry", spelling.Colorimetries, &format.Colorimetry},
		{"tcs", spelling.Transfers, &format.Transfer},
		{"range", spelling.Ranges, &format.Range},
	} {
		name, standard, err := field.known.Read(cmp.Or(p[field.key], field.known[0]))
		if err != nil {
			return nil, fmt.Errorf("%s %w", field.key, err)
		}
		if !standard {
			warnings = append(warnings, fmt.Sprintf("%s %s is passed on as it is, and readers may not know it: ST 2110-20 has %s",
				field.key, name, strings.Join(field.known, ", ")))
		}
		*field.value = name
	}
	return warnings, nil
}
