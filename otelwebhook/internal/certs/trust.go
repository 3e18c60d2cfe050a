package certs

import (
	"bytes"
	"crypto/x509"
	"errors"

	"github.com/otelwebhook/admission/otelwebhook/internal/fact"
	"github.com/otelwebhook/admission/otelwebhook/internal/hooks"
)

// hasVerdict reports whether an entry tells what the API server would trust.
func hasVerdict(e *hooks.Entry) bool {
	switch {
	case e.Target == hooks.Aggregated: // The APIService has the bundle that counts.
		return false
	case e.FromManifest: // A blank one is to be injected.
		return len(bytes.TrimSpace(e.CABundle)) > 0
	}
	// An empty one means the API server's system roots. Those vouch for no Service.
	return len(e.CABundle) > 0 || e.Target != hooks.URL
}

// verify says why the API server would refuse a chain for an entry.
func verify(served chain, e *hooks.Entry) error {
	if len(e.CABundle) == 0 {
		return errors.New("the caBundle is empty")
	}
	options, ok := verifyOptions(served, e.CABundle)
	if !ok {
		return errors.New("the caBundle holds no PEM certificate, or an indented one")
	}
	if e.Target != hooks.PlaceholderService {
		options.DNSName = e.Host
	}
	_, err := served[0].Verify(options)
	return err
}

func verifyOptions(served chain, bundle []byte) (options x509.VerifyOptions, ok bool) {
	options = x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool()}
	for _, certificate := range served[1:] {
		options.Intermediates.AddCert(certificate)
	}
	return options, options.Roots.AppendCertsFromPEM(bundle)
}

// firstToEnd returns the certificate that ends first on the way from the served one to a
// CA in bundle. Of several ways, the one that lasts longest counts. With none, the served
// certificate stands alone.
func firstToEnd(served chain, bundle []byte) fact.Validity {
	options, _ := verifyOptions(served, bundle)
	ways, err := served[0].Verify(options)
	if err != nil { // A CA that has ended still says when.
		options.CurrentTime = served[0].NotBefore
		ways, err = served[0].Verify(options)
	}
	if err != nil {
		ways = [][]*x509.Certificate{served[:1]}
	}
	var longest fact.Validity
	for _, way := range ways {
		var first fact.Certificates
		for _, certificate := range way {
			first.Add(fact.Validity{NotBefore: certificate.NotBefore, NotAfter: certificate.NotAfter})
		}
		if first.EndsFirst.NotAfter.After(longest.NotAfter) {
			longest = first.EndsFirst
		}
	}
	return longest
}
