package testkit

import "math/rand/v2"

// Pick returns one of the choices, for a seeded property test.
func Pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }
