// Package jsonscan walks JSON without decoding it, and is the only code that does.
//
// A [Scanner] is fed a stream and keeps a review's envelope. A [Cursor] walks text that
// is whole in memory. Both pass over what they do not need with the same skipper.
package jsonscan
