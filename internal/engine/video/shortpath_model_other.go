//go:build !amd64 || purego

package video

import "github.com/ingestd/ingestd/internal/engine/rx"

// takeLikeModels leaves every frame to takeOn, which has the same effect.
func takeLikeModels(*rx.Table[Audience], *rx.Frame, int, int64) (taken, served int) { return 0, 0 }
