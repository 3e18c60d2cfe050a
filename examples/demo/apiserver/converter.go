package apiserver

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/conversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/util/webhook"
)

const widgetGroup = "shop.example"

// WidgetDefinition returns a CRD that is stored as v1, and converted to v2 and v3 by a webhook.
func WidgetDefinition(url string, caBundle []byte, reviewVersion string) *apiextensionsv1.CustomResourceDefinition {
	crd := &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: "widgets." + widgetGroup},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: widgetGroup,
			Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: "Widget", Plural: "widgets"},
			Scope: apiextensionsv1.NamespaceScoped,
			Conversion: &apiextensionsv1.CustomResourceConversion{
				Strategy: apiextensionsv1.WebhookConverter,
				Webhook: &apiextensionsv1.WebhookConversion{
					ClientConfig:             &apiextensionsv1.WebhookClientConfig{URL: &url, CABundle: caBundle},
					ConversionReviewVersions: []string{reviewVersion},
				},
			},
		},
	}
	for _, version := range []string{"v1", "v2", "v3"} {
		crd.Spec.Versions = append(crd.Spec.Versions, apiextensionsv1.CustomResourceDefinitionVersion{
			Name: version, Served: true, Storage: version == "v1",
			Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}},
		})
	}
	return crd
}

// Widget returns one in v1.
func Widget(name string) *unstructured.Unstructured {
	widget := &unstructured.Unstructured{Object: map[string]any{"apiVersion": widgetGroup + "/v1", "kind": "Widget", "spec": map[string]any{"size": int64(1)}}}
	widget.SetName(name)
	widget.SetNamespace(metav1.NamespaceDefault)
	widget.SetUID(types.UID("uid-of-" + name))
	widget.SetLabels(map[string]string{"app": "web"})
	widget.SetAnnotations(map[string]string{"owner": "checkout"})
	return widget
}

// Converter is the API server's converter for Widgets.
type Converter struct{ converter runtime.ObjectConvertor }

// NewConverter returns the Converter that calls a webhook at url.
func NewConverter(url string, caBundle []byte, reviewVersion string) (*Converter, error) {
	factory, err := conversion.NewCRConverterFactory(webhook.NewDefaultServiceResolver(), nil)
	if err != nil {
		return nil, err
	}
	converter, _, err := factory.NewConverter(WidgetDefinition(url, caBundle, reviewVersion))
	return &Converter{converter}, err
}

// Convert converts a Widget, or a list of them, to v2.
func (c *Converter) Convert(in runtime.Object) error {
	_, err := c.converter.ConvertToVersion(in, schema.GroupVersion{Group: widgetGroup, Version: "v2"})
	return err
}
