package main

import (
	"encoding/json"
	"net/http"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	registration "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// scenario is the creation of a ConfigMap whose name tells the webhook what to do.
type scenario struct {
	name     string
	mutating bool
	policy   registration.FailurePolicyType
}

const timeoutSeconds = 3

var scenarios = []scenario{
	{"allowed", false, registration.Fail},
	{"patched", true, registration.Fail},
	{"denied", false, registration.Fail},
	{"wrong-uid", false, registration.Ignore},
	{"bad-patch", true, registration.Ignore},
	{"too-slow", false, registration.Fail},
	{"panics", false, registration.Fail},
}

// answer is the webhook.
func answer(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil || review.Request == nil {
		http.Error(w, "want an AdmissionReview", http.StatusBadRequest)
		return
	}
	response := &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
	forbidden := &metav1.Status{Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden, Message: "against policy"}
	switch review.Request.Name {
	case "patched":
		response.Patch = []byte(`[{"op":"add","path":"/metadata/labels","value":{"team":"shop"}}]`)
		response.PatchType = new(admissionv1.PatchTypeJSONPatch)
	case "bad-patch": // The object has no labels to add one to.
		response.Patch = []byte(`[{"op":"add","path":"/metadata/labels/team","value":"shop"}]`)
		response.PatchType = new(admissionv1.PatchTypeJSONPatch)
	case "denied":
		response.Allowed, response.Result = false, forbidden
	case "wrong-uid":
		response.Allowed, response.Result, response.UID = false, forbidden, ""
	case "too-slow":
		time.Sleep(timeoutSeconds*time.Second + 200*time.Millisecond)
	case "panics":
		panic("a bug in the webhook")
	}
	_ = json.NewEncoder(w).Encode(admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: response})
}

// convert is the conversion webhook. It builds a new object, and forgets its UID.
func convert(w http.ResponseWriter, r *http.Request) {
	var review apiextensionsv1.ConversionReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil || review.Request == nil {
		http.Error(w, "want a ConversionReview", http.StatusBadRequest)
		return
	}
	response := &apiextensionsv1.ConversionResponse{UID: review.Request.UID, Result: metav1.Status{Status: metav1.StatusSuccess}}
	for _, raw := range review.Request.Objects {
		var object metav1.PartialObjectMetadata
		_ = json.Unmarshal(raw.Raw, &object)
		object.APIVersion = review.Request.DesiredAPIVersion
		object.ObjectMeta = metav1.ObjectMeta{Name: object.Name, Namespace: object.Namespace}
		response.ConvertedObjects = append(response.ConvertedObjects, runtime.RawExtension{Object: &object})
	}
	_ = json.NewEncoder(w).Encode(apiextensionsv1.ConversionReview{TypeMeta: review.TypeMeta, Response: response})
}
