// Package webhook answers the API server's reviews of evictions.
package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fleetplan/fleetplan/internal/guard/guarded"
	"github.com/fleetplan/fleetplan/internal/guard/kube"
	"github.com/fleetplan/fleetplan/internal/guard/metrics"
	"github.com/fleetplan/fleetplan/internal/guard/record"
)

const (
	// Path is where the API server sends its reviews.
	Path = "/drainer"
	// Timeout is how long the API server is told to wait. The guard answers sooner,
	// because a call that times out falls to the failure policy, which may let the eviction through.
	Timeout      = 10 * time.Second
	answerWithin = Timeout - 3*time.Second

	// maxReview is many times the size of an eviction's review.
	maxReview     = 256 << 10
	reviewVersion = "admission.k8s.io/v1"
	reviewKind    = "AdmissionReview"
)

// Handler reviews evictions.
type Handler struct {
	API     *kube.Client
	Records record.Store
	// Strimzi turns on the marking of Strimzi's pods.
	Strimzi bool
	Metrics *metrics.Registry
	Log     *slog.Logger
}

type review struct {
	APIVersion string    `json:"apiVersion"`
	Kind       string    `json:"kind"`
	Request    *request  `json:"request,omitempty"`
	Response   *response `json:"response,omitempty"`
}

type request struct {
	UID, Namespace, Name, SubResource string
	Resource                          struct{ Group, Resource string }
	DryRun                            bool
	Object                            struct {
		DeleteOptions struct {
			DryRun        []string
			Preconditions struct{ UID string }
		}
	}
}

func (r *request) isEviction() bool {
	return r.Resource.Group == "" && r.Resource.Resource == "pods" && r.SubResource == "eviction"
}

// isDryRun knows both spellings: kubectl drain --dry-run=server uses only the second.
func (r *request) isDryRun() bool { return r.DryRun || len(r.Object.DeleteOptions.DryRun) > 0 }

type response struct {
	UID     string  `json:"uid"`
	Allowed bool    `json:"allowed"`
	Status  *denial `json:"status,omitempty"`
}

type denial struct {
	Code    int    `json:"code"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// notYet makes a drain try again. Any other refusal ends it.
func notYet(format string, args ...any) *denial {
	return &denial{http.StatusTooManyRequests, "TooManyRequests", fmt.Sprintf(format, args...)}
}

// gone makes a drain take the pod as evicted.
func gone(format string, args ...any) *denial {
	return &denial{http.StatusNotFound, "NotFound", fmt.Sprintf(format, args...)}
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	request, status, err := readReview(w, r)
	if err != nil {
		h.Metrics.Count(metrics.Reviews, "invalid")
		http.Error(w, err.Error(), status)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), answerWithin)
	defer cancel()
	denial, err := h.decide(ctx, request)
	answer := "allowed"
	switch {
	case err != nil:
		h.Log.Error("cannot judge an eviction", "pod", request.Namespace+"/"+request.Name, "error", err)
		answer, denial = "error", notYet("%s %s may go: %v", guarded.CannotTell, request.Name, err)
	case denial != nil && denial.Code == http.StatusNotFound:
		answer = "gone"
	case denial != nil:
		answer = "denied"
	}
	h.Metrics.Count(metrics.Reviews, answer)
	w.Header().Set("Content-Type", "application/json")
	reply := review{APIVersion: reviewVersion, Kind: reviewKind, Response: &response{request.UID, denial == nil, denial}}
	_ = json.NewEncoder(w).Encode(reply) // Nobody is left to tell.
}

func readReview(w http.ResponseWriter, r *http.Request) (*request, int, error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxReview))
	if errors.As(err, new(*http.MaxBytesError)) {
		return nil, http.StatusRequestEntityTooLarge, fmt.Errorf("the review is larger than %d KiB", maxReview>>10)
	}
	var got review
	if err == nil {
		err = json.Unmarshal(body, &got)
	}
	switch request := got.Request; {
	case err != nil:
		err = fmt.Errorf("the body is not an AdmissionReview in JSON: %w", err)
	case got.APIVersion != reviewVersion || got.Kind != reviewKind:
		err = fmt.Errorf("the body is not an %s of %s", reviewKind, reviewVersion)
	case request == nil || request.UID == "":
		err = errors.New("the review has no request.uid")
	case request.isEviction() && len(validation.IsDNS1123Label(request.Namespace))+len(validation.IsDNS1123Subdomain(request.Name)) > 0:
		err = errors.New("request.namespace and request.name do not name a pod")
	default:
		return request, http.StatusOK, nil
	}
	return nil, http.StatusBadRequest, err
}
