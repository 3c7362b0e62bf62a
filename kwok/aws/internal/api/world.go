package api

import (
	"context"
	"log"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/samber/lo"

	"github.com/plumbline/plumbline/kwok/aws"
	"github.com/plumbline/plumbline/kwok/aws/internal/catalogue"
)

// world is all the state between two resets. A request keeps the one in which it began, and so cannot touch the next.
type world struct {
	known    []catalogue.Type
	machines Machines
	log      *log.Logger

	ended chan struct{}
	// busy counts the calls of machines that are under way. It rises only with mu held, and before the end.
	busy sync.WaitGroup

	mu sync.Mutex
	// changed is closed and replaced when there is a new call or message.
	changed   chan struct{}
	account   aws.Account
	types     []catalogue.Type
	offered   map[string]catalogue.Type
	amazon    map[string]image
	instances []*instance
	templates map[string]template
	profiles  map[string]*profile
	messages  []*message
	outcomes  map[string]*outcome
	calls     []aws.Call
	startup   startup
}

func newWorld(types []catalogue.Type, machines Machines, log *log.Logger) *world {
	w := &world{
		known: types, machines: machines, log: log,
		ended: make(chan struct{}), changed: make(chan struct{}),
		amazon: map[string]image{}, templates: map[string]template{}, profiles: map[string]*profile{}, outcomes: map[string]*outcome{},
	}
	w.setAccount(aws.NewAccount())
	return w
}

func (w *world) setAccount(account aws.Account) {
	w.account = account
	w.types = catalogue.Offered(w.known, account)
	w.offered = lo.KeyBy(w.types, typeName)
	w.publishLatest()
}

// end lets writes to the cluster finish rather than cancel them, because a cancelled one may still land later.
func (w *world) end() {
	w.mu.Lock()
	close(w.ended)
	w.mu.Unlock()
	w.busy.Wait()
	w.machines.Forget()
}

func (w *world) over() bool {
	select {
	case <-w.ended:
		return true
	default:
		return false
	}
}

// lock takes the lock, and catches up with the clock.
func (w *world) lock() {
	w.mu.Lock()
	w.settleReservations()
}

func (w *world) unlocked(wait func()) {
	w.mu.Unlock()
	defer w.lock()
	wait()
}

// await gives up the lock until something changes or the deadline passes, and says whether anyone still wants the result.
func (w *world) await(ctx context.Context, deadline time.Time) bool {
	changed := w.changed
	w.unlocked(func() {
		select {
		case <-changed:
		case <-time.After(time.Until(deadline)):
		case <-ctx.Done():
		case <-w.ended:
		}
	})
	return ctx.Err() == nil && !w.over()
}

func (w *world) announce() {
	close(w.changed)
	w.changed = make(chan struct{})
}

func (w *world) record(call aws.Call) {
	if w.over() {
		return
	}
	// UTC drops the monotonic reading: readers get only the wall clock, which can step back.
	call.Time = time.Now().UTC()
	if last, found := lo.Last(w.calls); found && !call.Time.After(last.Time) {
		call.Time = last.Time.Add(time.Nanosecond)
	}
	w.noteStart(call)
	w.calls = append(w.calls, call)
	w.log.Println(strings.Join(append([]string{timestamp(call.Time), call.String()}, call.Filters...), " "))
	w.announce()
}

func (w *world) offers(instanceType, zone string) bool {
	return slices.Contains(w.offered[instanceType].Zones, zone)
}

// newID is random, because what earlier instances left in the cluster outlives a reset.
func newID(prefix string) string {
	return prefix + "-0" + strings.ReplaceAll(uuid.NewString(), "-", "")[16:]
}

// newInstanceID sorts after all earlier ones. It names the Node, and Karpenter breaks ties between nodes by name.
func newInstanceID() string {
	return "i-0" + strings.ReplaceAll(uuid.Must(uuid.NewV7()).String(), "-", "")[:16]
}
