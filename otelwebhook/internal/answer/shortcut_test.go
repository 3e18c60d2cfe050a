package answer

import (
	"reflect"
	"strings"
	"testing"

	"github.com/otelwebhook/admission/internal/answergen"
	"github.com/otelwebhook/admission/otelwebhook/internal/fact"
)

// checkShortcut reports whether the shortcut took body.
func checkShortcut(t *testing.T, body []byte, review fact.Review) bool {
	t.Helper()
	got, ok := decodeCommon(body, review)
	if !ok {
		return false
	}
	want := decodeFully(body, review)
	if want.Unread {
		return false
	}
	for _, d := range []*Admission{&got, &want} { // Empty and nil mean the same.
		d.UID, d.Patch, d.Warnings = append([]byte{}, d.UID...), append([]byte{}, d.Patch...), append([]string{}, d.Warnings...)
	}
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%q\nshortcut %+v\n decoder %+v", body, got, want)
	}
	return true
}

func TestShortcutEqualsDecoder(t *testing.T) {
	const answers = 50_000
	g, taken := answergen.New(1), 0
	for range answers {
		review := answergen.Pick(g, fact.AdmissionV1, fact.AdmissionV1beta1)
		if checkShortcut(t, g.Body(review.APIVersion(), "u"), review) {
			taken++
		}
	}
	if taken < answers/4 || taken > answers*3/4 {
		t.Errorf("the shortcut took %d of %d answers: want plenty on each side", taken, answers)
	}
}

func TestShortcutLeavesDeepValuesToTheDecoder(t *testing.T) {
	const depth = 1 << 20
	body := `{"response":{},"request":{"object":` + strings.Repeat("[", depth) + strings.Repeat("]", depth) + `}}`
	if d := DecodeAdmission(fact.Answer{Body: []byte(body)}, fact.AdmissionV1beta1); d.Decoded {
		t.Error("decoded an answer that is too deep for the API server")
	}
}

func FuzzShortcut(f *testing.F) {
	g := answergen.New(2)
	for range 100 {
		f.Add(g.Body(fact.AdmissionV1.APIVersion(), "u"))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		checkShortcut(t, body, fact.AdmissionV1)
		checkShortcut(t, body, fact.AdmissionV1beta1)
	})
}
