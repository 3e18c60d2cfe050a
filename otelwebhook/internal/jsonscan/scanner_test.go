package jsonscan

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	k8sjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/otelwebhook/admission/otelwebhook/internal/clip"
	"github.com/otelwebhook/admission/otelwebhook/internal/fact"
)

// decodeReference reads the envelope with Kubernetes' JSON decoder.
func decodeReference(body []byte) (fact.Request, bool) {
	var review struct {
		Kind       string `json:"kind"`
		APIVersion string `json:"apiVersion"`
		Request    *struct {
			UID  string `json:"uid"`
			Kind struct {
				Group   string `json:"group"`
				Version string `json:"version"`
				Kind    string `json:"kind"`
			} `json:"kind"`
			Resource struct {
				Group    string `json:"group"`
				Version  string `json:"version"`
				Resource string `json:"resource"`
			} `json:"resource"`
			SubResource string `json:"subResource"`
			Name        string `json:"name"`
			Namespace   string `json:"namespace"`
			Operation   string `json:"operation"`
			UserInfo    struct {
				Username string `json:"username"`
			} `json:"userInfo"`
			Object struct {
				Metadata struct {
					GenerateName string `json:"generateName"`
				} `json:"metadata"`
			} `json:"object"`
			DesiredAPIVersion string `json:"desiredAPIVersion"`
			DryRun            *bool  `json:"dryRun"`
		} `json:"request"`
	}
	if k8sjson.Unmarshal(body, &review) != nil {
		return fact.Request{}, false
	}
	kind := map[string]fact.Review{"admission.k8s.io/v1": fact.AdmissionV1, "admission.k8s.io/v1beta1": fact.AdmissionV1beta1}[review.APIVersion]
	r := review.Request
	if review.Kind == "ConversionReview" { // The API server's converter is the reference for those.
		return fact.Request{}, false
	}
	if review.Kind != "AdmissionReview" && strings.HasSuffix(clip.Value(review.Kind), "Review") {
		return fact.Request{Review: fact.OtherReview}, true
	}
	if review.Kind != "AdmissionReview" || r == nil || kind == fact.NotReview {
		return fact.Request{}, true
	}
	join := func(a, separator, b string) string {
		if a == "" || b == "" {
			separator = ""
		}
		return clip.Value(clip.Value(a) + separator + clip.Value(b))
	}
	want := fact.Request{
		Review: kind, UID: clip.Value(r.UID), Operation: clip.Value(r.Operation),
		Resource: join(r.Resource.Resource, ".", r.Resource.Group), ResourceVersion: clip.Value(r.Resource.Version), Subresource: clip.Value(r.SubResource),
		APIVersion: join(r.Kind.Group, "/", r.Kind.Version), Kind: clip.Value(r.Kind.Kind),
		Name: clip.Value(r.Name), Namespace: clip.Value(r.Namespace),
		GenerateName: clip.Value(r.Object.Metadata.GenerateName), UserName: clip.Value(r.UserInfo.Username),
	}
	want.DesiredAPIVersion = clip.Value(r.DesiredAPIVersion)
	if r.DryRun != nil {
		want.DryRun = fact.FlagOf(*r.DryRun)
	}
	return want, true
}

// reused scans every body, so that anything left from an earlier one shows.
var reused Scanner

func scanInPieces(body []byte, size func() int) fact.Request {
	s := &reused
	for len(body) > 0 {
		n := min(size(), len(body))
		s.Feed(body[:n])
		body = body[n:]
	}
	s.End()
	request := s.Request()
	s.Reset()
	return request
}

// checkScanner reports whether the decoder took body for an AdmissionReview.
func checkScanner(t *testing.T, body []byte, seed uint64) bool {
	t.Helper()
	random := rand.New(rand.NewPCG(seed, 0))
	whole := scanInPieces(body, func() int { return len(body) })
	for _, most := range []int{1, 9, 200} {
		if got := scanInPieces(body, func() int { return 1 + random.IntN(most) }); got != whole {
			t.Fatalf("%q\nin reads of up to %d: %+v\nin one read: %+v", body, most, got, whole)
		}
	}
	want, ok := decodeReference(body)
	if ok && whole != want {
		t.Fatalf("%q\n got %+v\nwant %+v", body, whole, want)
	}
	return want.Review.IsAdmission()
}

func corpus(t testing.TB) [][]byte {
	paths, _ := filepath.Glob("../../../testdata/requests/*.json")
	if len(paths) == 0 {
		t.Fatal("no recorded requests")
	}
	var bodies [][]byte
	for _, path := range paths {
		body, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		bodies = append(bodies, body)
	}
	for _, request := range []string{
		`{"uid":"a","uid":null,"dryRun":true,"dryRun":null,"kind":{"kind":"A"},"kind":{"group":"g"}}`,
		`{"uid":"a","dryRun":true},"request":null,"request":{"name":"b"}`,
		`{"\u0075id":"\u00e9\ud83d\ude00\ud800\ud800\udc00\udc00\"\\\/\b\f\n\r\t","name":"` + "\xff\xc3" + `"}`,
		`{"name":"` + strings.Repeat(`\u20ac`, 300) + `","namespace":"a` + strings.Repeat(`\ud83d\ude00`, 200) + `"}`,
		`{"name":"` + strings.Repeat(`\u0061`, 253) + `\ud83d\ude00","uid":"` + strings.Repeat("é", 2000) + `"}`,
		`{"object":{"a":"\\\\\"}{][\\","b":[[{"metadata":{"generateName":"no"}}]],"metadata":{"generateName":"x-"}},"dryRun" : true }`,
		`{"oldObject":["` + strings.Repeat("x", 70) + strings.Repeat(`\\`, 9) + `\"` + strings.Repeat("}", 70) + `\\"],"dryRun":false}`,
	} {
		bodies = append(bodies, []byte(`{"kind":"AdmissionReview","apiVersion":"admission.k8s.io/v1","request":`+request+`}`))
	}
	return bodies
}

func FuzzScanner(f *testing.F) {
	for _, body := range corpus(f) {
		f.Add(body, uint64(1))
	}
	f.Fuzz(func(t *testing.T, body []byte, seed uint64) { checkScanner(t, body, seed) })
}

func TestScannerEqualsDecoderOnDamagedRequests(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	bodies, reviews := corpus(t), 0
	pieces := []string{`\\`, `\"`, `\u005c`, `"`, `{`, `}`, `[`, `]`, `,`, ` `, `é`, `"a":{"b":[]},`, strings.Repeat("y", 45)}
	for range 3000 {
		body := bodies[random.IntN(len(bodies))]
		for range 1 + random.IntN(3) {
			at := random.IntN(len(body))
			body = bytes.Join([][]byte{body[:at], []byte(pieces[random.IntN(len(pieces))]), body[at+random.IntN(2):]}, nil)
		}
		if checkScanner(t, body, random.Uint64()) {
			reviews++
		}
	}
	if reviews < 500 {
		t.Errorf("only %d bodies were still reviews: too few to compare", reviews)
	}
}

func TestSkipperStopsAtTheEndOfAValue(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 0))
	for range 5000 {
		var text strings.Builder
		for range random.IntN(12) {
			text.WriteString(strings.Repeat(string(`"\{}[]x`[random.IntN(7)]), 1+random.IntN(1<<random.IntN(7))))
		}
		quoted, _ := json.Marshal(text.String())
		for value, s := range map[string]skipper{
			string(quoted): {inString: true},
			`[{` + string(quoted) + `:[` + string(quoted) + `]}]`: {depth: 1},
		} {
			if n, done := s.skip([]byte(value[1:] + `,"next":{"a":"b"}]}`)); !done || n != len(value)-1 {
				t.Fatalf("%s: skip = %d, %t; want %d, true", value, n, done, len(value)-1)
			}
		}
	}
}

func TestScannerRefusesWhatIsNoReview(t *testing.T) {
	const head = `{"kind":"AdmissionReview","apiVersion":"admission.k8s.io/v1"`
	for _, body := range []string{
		"", "hello", "[]", "{}", head + "}", head + `,"request":null}`, head + `,"request":"x"}`,
		head + `,"request":{"uid":"a"`, head + `,"request":{"uid":"a",}}`, head + `,"request":{uid:"a"}}`,
		`{"kind":"AdmissionReview","apiVersion":"admission.k8s.io/v2","request":{"uid":"a"}}`,
		`{"request":{"uid":"a"}}`,
	} {
		if got := scanInPieces([]byte(body), func() int { return 7 }); got != (fact.Request{}) {
			t.Errorf("%s: got %+v", body, got)
		}
	}
}

func TestJumpEqualsScanning(t *testing.T) {
	const decoy = `{"object":{},"dryRun":true,"options":{"kind":"A"}}`
	jumps := 0
	for _, recorded := range corpus(t) {
		for _, body := range [][]byte{
			recorded,
			bytes.Replace(recorded, []byte(`},"oldObject":null`), []byte(`,"z":{"request":`+decoy+`}},"oldObject":null`), 1),
			recorded[:len(recorded)*9/10],
		} {
			var scanned Scanner
			jumped := Scanner{orderedLength: int64(len(body))}
			for _, s := range []*Scanner{&scanned, &jumped} {
				s.Feed(body)
				s.End()
			}
			if jumped.Request() != scanned.Request() || jumped.objectStart != scanned.objectStart {
				t.Errorf("%s\n jumped %+v\nscanned %+v", body, jumped.Request(), scanned.Request())
			}
			if jumped.objectEnd > scanned.objectEnd {
				jumps++
			}
		}
	}
	if jumps < 10 {
		t.Errorf("only %d jumps: too few to compare", jumps)
	}
}

func FuzzValue(f *testing.F) {
	for _, text := range []string{`-0.5e+3`, `01`, `1.`, `-`, `[1,]`, `{"a":1,}`, `{"a" : [ true , null , {} , [] ] }`, `"\u12g4"`, `[1 2]`, `{1:2}`, `[}`, `tru`, `1e`} {
		f.Add([]byte(text))
	}
	for _, body := range corpus(f) {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		c := NewCursor(text)
		if got := c.Value() != nil && c.AtEnd(); got != json.Valid(text) && !c.TooDeep() {
			t.Errorf("%q: valid is %t", text, got)
		}
	})
}
