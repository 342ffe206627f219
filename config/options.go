package config

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/spelling"
	"github.com/ingestd/ingestd/internal/textfile"
	"github.com/ingestd/ingestd/st2110"
)

// Options are a flow's settings. A zero ID, Grains, Layout, SliceRows or Rate
// leaves the choice to the format and the domain.
type Options struct {
	ID         uuid.UUID
	Grains     int
	Layout     grainpool.Layout
	Payload    string // "v210" or "raw"
	SliceRows  int
	ZeroCopy   bool
	OnLoss     string // "flag" or "conceal"
	MaxConceal time.Duration
	MaxSkew    time.Duration
	Rate       st2110.Rate
	Hugepages  string // "prefer", "require" or "off"

	// Media is "video", "audio" or "data". If it is empty, the SDP decides: see Flow.Carries.
	Media string
	// Section counts the SDP's streams of that media from 1. 0 is the first that can be received.
	Section int
	// Group is empty for the default: see Flow.GroupName.
	Group string
	// Format is like "1080p50" for video and data, and like "48000/8" for audio. It fixes the ring.
	Format string
	// Colorimetry, Transfer and Range complete a video's Format. A source must have those that are set.
	Colorimetry, Transfer, Range string
	// Timing has each leg of video judged by ST 2110-21, and each of audio by TS-DF.
	Timing bool
}

// DefaultOptions are the settings of a flow that gives none.
func DefaultOptions() Options {
	return Options{Payload: "v210", OnLoss: "flag", MaxConceal: 200 * time.Millisecond, MaxSkew: 50 * time.Millisecond, Hugepages: "prefer"}
}

// Set changes the option with a config key, such as "on_loss", to a value as a person writes it.
func (o *Options) Set(key, value string) error {
	set, known := o.setters()[key]
	if !known {
		return fmt.Errorf("a flow has no option %s", textfile.Excerpt(key))
	}
	return set(value)
}

// setter reads the text of one value.
type setter func(text string) error

func (o *Options) setters() map[string]setter {
	return map[string]setter{
		"id":          identifier(&o.ID),
		"media":       choice(&o.Media, "video", "audio", "data"),
		"section":     number(&o.Section, 1, 256),
		"group":       name(&o.Group),
		"format":      o.setFormat,
		"colorimetry": colour(&o.Colorimetry, spelling.Colorimetries),
		"transfer":    colour(&o.Transfer, spelling.Transfers),
		"range":       colour(&o.Range, spelling.Ranges),
		"grains":      number(&o.Grains, grainpool.MinGrains, grainpool.MaxGrains),
		"layout":      choice(&o.Layout, grainpool.Files, grainpool.Pool),
		"payload":     choice(&o.Payload, "v210", "raw"),
		"slice_rows":  number(&o.SliceRows, 1, 4320),
		"zero_copy":   boolean(&o.ZeroCopy),
		"timing":      boolean(&o.Timing),
		"on_loss":     choice(&o.OnLoss, "flag", "conceal"),
		"max_conceal": duration(&o.MaxConceal, time.Minute),
		"max_skew":    duration(&o.MaxSkew, 500*time.Millisecond),
		"hugepages":   choice(&o.Hugepages, "prefer", "require", "off"),
		"rate": func(text string) (err error) {
			o.Rate, err = st2110.ParseRate(text)
			return err
		},
	}
}

func (o *Options) setFormat(text string) (err error) {
	if spelling.IsAudio(text) {
		_, err = spelling.Audio(text)
	} else if _, err = spelling.Video(text); err != nil {
		err = fmt.Errorf("%w; for audio, write it like 48000/8", err)
	}
	if err == nil {
		o.Format = text
	}
	return err
}

func identifier(target *uuid.UUID) setter {
	return func(text string) (err error) {
		if *target, err = uuid.Parse(text); err != nil || *target == uuid.Nil {
			return fmt.Errorf("%s is not a UUID like 0b7e4c1a-52d3-4f68-9a10-3c5d7e9f2b46", textfile.Excerpt(text))
		}
		return nil
	}
}

// colour takes only the standard's names: with a mistyped one, every source would be refused.
func colour(target *string, known spelling.Names) setter {
	return func(text string) error {
		name, standard, _ := known.Read(text)
		if !standard {
			return fmt.Errorf("%s is not one of %s", textfile.Excerpt(text), strings.Join(known, ", "))
		}
		*target = name
		return nil
	}
}

// number reads decimal digits only. YAML would take 010 as 8, and 1.5 as 1.
func number(target *int, least, most int) setter {
	return func(text string) error {
		text = strings.TrimPrefix(text, "+")
		n, err := strconv.Atoi(text)
		if err != nil || n < least || n > most {
			return fmt.Errorf("%s is not a whole number from %d to %d", textfile.Excerpt(text), least, most)
		}
		if plain := strconv.Itoa(n); text != plain {
			return fmt.Errorf("%s is not a plain decimal number, and a leading 0 can mean octal: if you mean %s, write that", textfile.Excerpt(text), plain)
		}
		*target = n
		return nil
	}
}

func choice[T ~string](target *T, values ...T) setter {
	return func(text string) error {
		value := T(strings.ToLower(text))
		if !slices.Contains(values, value) {
			return fmt.Errorf("%s is not one of %q", textfile.Excerpt(text), values)
		}
		*target = value
		return nil
	}
}

func boolean(target *bool) setter {
	return func(text string) error {
		switch strings.ToLower(text) {
		case "true", "yes", "on":
			*target = true
		case "false", "no", "off":
			*target = false
		default:
			return fmt.Errorf("%s is neither true nor false", textfile.Excerpt(text))
		}
		return nil
	}
}

func duration(target *time.Duration, most time.Duration) setter {
	return func(text string) error {
		d, err := time.ParseDuration(strings.ReplaceAll(strings.ToLower(text), " ", ""))
		if err != nil || d < 0 || d > most {
			return fmt.Errorf("%s is not a time with a unit, like 50ms, from 0 to %s", textfile.Excerpt(text), most)
		}
		*target = d
		return nil
	}
}

func plainText(target *string) setter {
	return func(text string) error {
		if text == "" || textfile.Printable(text) != text {
			return errors.New("it must not be empty or hold control characters")
		}
		*target = text
		return nil
	}
}
