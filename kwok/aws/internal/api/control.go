package api

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/kwok/aws"
	"github.com/plumbline/plumbline/kwok/aws/internal/catalogue"
)

const callsWait = 5 * time.Second

var errReset = errors.New("the account was reset meanwhile")

// nonsense is an error of whoever steers.
type nonsense struct{ error }

func nonsensef(format string, args ...any) error { return nonsense{fmt.Errorf(format, args...)} }

type nothing struct{}

// controls serves [aws.Client].
func (s *Server) controls() *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("GET "+aws.ControlPath+"account", control(s, (*world).getAccount))
	mux.Handle("PUT "+aws.ControlPath+"account", control(s, (*world).putAccount))
	mux.Handle("GET "+aws.ControlPath+"instance-types", control(s, (*world).getTypes))
	mux.Handle("GET "+aws.ControlPath+"instances", control(s, (*world).getInstances))
	mux.Handle("POST "+aws.ControlPath+"instances", control(s, (*world).plant))
	mux.Handle("POST "+aws.ControlPath+"terminations", control(s, (*world).terminate))
	mux.Handle("POST "+aws.ControlPath+"notices", control(s, (*world).notify))
	mux.Handle("GET "+aws.ControlPath+"calls", control(s, (*world).getCalls))
	mux.HandleFunc("POST "+aws.ControlPath+"reset", func(out http.ResponseWriter, _ *http.Request) {
		s.reset()
		_, _ = out.Write(encodeJSON(nothing{}))
	})
	return mux
}

// control makes an endpoint of a function that needs the world's lock.
func control[In, Out any](s *Server, act func(*world, *http.Request, In) (Out, error)) http.HandlerFunc {
	answer := func(out http.ResponseWriter, r *http.Request) ([]byte, error) {
		w := s.current()
		var in In
		if r.Method != http.MethodGet {
			body, err := io.ReadAll(http.MaxBytesReader(out, r.Body, maxRequestBytes))
			if err == nil {
				in, err = decodeJSON[In](body)
			}
			if err != nil {
				return nil, nonsensef("the request cannot be read: %w", err)
			}
		}
		w.lock()
		defer w.mu.Unlock()
		result, err := act(w, r, in)
		return encodeJSON(result), err
	}
	return func(out http.ResponseWriter, r *http.Request) {
		body, err := answer(out, r)
		if err != nil {
			http.Error(out, err.Error(), lo.Ternary(errors.As(err, &nonsense{}), http.StatusUnprocessableEntity, http.StatusInternalServerError))
			return
		}
		out.Header().Set("Content-Type", "application/json")
		_, _ = out.Write(body)
	}
}

func (w *world) getAccount(*http.Request, nothing) (aws.Account, error) { return w.account, nil }

func (w *world) putAccount(_ *http.Request, account aws.Account) (nothing, error) {
	if err := w.validate(account); err != nil {
		return nothing{}, err
	}
	w.setAccount(account)
	w.settleReservations()
	return nothing{}, nil
}

func (w *world) getTypes(*http.Request, nothing) ([]aws.InstanceType, error) {
	return lo.Map(w.types, func(t catalogue.Type, _ int) aws.InstanceType { return t.InstanceType }), nil
}

func (w *world) getInstances(*http.Request, nothing) ([]aws.Instance, error) {
	return lo.Map(w.launched(), func(i *instance, _ int) aws.Instance { return i.Instance }), nil
}

func (w *world) plant(r *http.Request, stray aws.Stray) (aws.Instance, error) {
	if err := w.validateOffering("Stray.Type", stray.Type, "Stray.Zone", stray.Zone); err != nil {
		return aws.Instance{}, err
	}
	if stray.Age < 0 {
		return aws.Instance{}, nonsensef("Stray.Age is %s, but must not be negative", stray.Age)
	}
	subnet, found := lo.Find(w.account.Subnets, func(s aws.Subnet) bool { return s.Zone == stray.Zone })
	if !found {
		return aws.Instance{}, nonsensef("Stray.Zone is %q, where the account has no subnet", stray.Zone)
	}
	architecture := w.offered[stray.Type].Architecture
	planted := w.admit(instance{Instance: aws.Instance{
		Type: stray.Type, Zone: stray.Zone, Subnet: subnet.ID, CapacityType: onDemand, Tags: stray.Tags,
		Image:    aws.Image{ID: imageID("stray-" + architecture), Name: "stray-" + architecture, Architecture: architecture},
		Launched: time.Now().Add(-stray.Age).UTC(),
	}})
	err := w.start(r.Context(), []*instance{planted})
	return planted.Instance, err
}

// terminate returns once the instance is terminated.
func (w *world) terminate(r *http.Request, id string) (_ nothing, err error) {
	doomed, found := w.instance(id)
	if !found {
		return nothing{}, nonsensef("there is no instance %q", id)
	}
	w.shutDown(doomed)
	w.unlocked(func() {
		select {
		case <-doomed.gone:
		case <-w.ended:
			err = errReset
		case <-r.Context().Done():
			err = r.Context().Err()
		}
	})
	return nothing{}, err
}

func (w *world) getCalls(r *http.Request, _ nothing) ([]aws.Call, error) {
	query := r.URL.Query()
	skip, err := strconv.Atoi(cmp.Or(query.Get("skip"), "0"))
	if err != nil || skip < 0 {
		return nil, nonsensef("skip is %q, but must be a number that is not negative", query.Get("skip"))
	}
	deadline := time.Now().Add(callsWait)
	for query.Get("wait") == "true" && len(w.calls) <= skip && time.Now().Before(deadline) {
		if !w.await(r.Context(), deadline) {
			break
		}
	}
	return w.calls[min(skip, len(w.calls)):], nil
}
