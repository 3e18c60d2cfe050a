package exporters_test

import (
	"context"
	"log"
	"time"

	"github.com/otelwebhook/admission/exporters"
)

func ExampleSetup() {
	shutdown, err := exporters.Setup(context.Background(), exporters.WithKeepDeniedAndFailed())
	if err != nil {
		log.Fatal(err)
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		if err := shutdown(ctx); err != nil {
			log.Print(err)
		}
	}()

	// Serve the webhook here.
}
