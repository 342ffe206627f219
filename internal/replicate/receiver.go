package replicate

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"go.uber.org/zap"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/replicate/libfabric"
	"github.com/ingestd/ingestd/internal/textfile"
	"github.com/ingestd/ingestd/internal/usage"
)

// holdTime is how long after its last write a sender keeps another out. One that died may never say so.
const holdTime = 2 * time.Second

// ReceiveOptions says which flow to create, and where to take its grains or samples.
type ReceiveOptions struct {
	Domain *grainpool.Domain
	// FlowDef is the path of the flow's definition, and TargetInfo that of the description to write.
	FlowDef, TargetInfo string
	Provider            string
	Listen              netip.AddrPort
	// Grains and Layout default to the domain's.
	Grains int
	Layout grainpool.Layout
	Log    *zap.Logger
}

// Received is what a receiver did.
type Received struct {
	ID            uuid.UUID `json:"id"`
	Address       string    `json:"address"`
	Registrations int       `json:"registrations"`
	Connections   uint64    `json:"connections"`
	// Refused counts the senders that were turned away or cut off.
	Refused uint64 `json:"refused"`
	Grains  struct {
		Complete uint64 `json:"complete"`
		Invalid  uint64 `json:"invalid"`
	} `json:"grains"`
	// Samples is there for an audio flow.
	Samples *ReceivedSamples `json:"samples,omitempty"`
}

// ReceivedSamples counts an audio flow's indexes. Silenced ones lay in a gap between those received.
type ReceivedSamples struct {
	Received uint64 `json:"received"`
	Silenced uint64 `json:"silenced"`
}

// lander checks what a peer writes, and offers it to the flow's readers.
type lander interface {
	// memory is what the peer writes to, and describe tells it where.
	memory() []byte
	describe(d *description, start libfabric.Remote)
	take(data uint32, fromOurs bool) error
	// A lander that is behind needs a call of caughtUp as soon as no completion is waiting.
	behind() bool
	caughtUp()
	// settle follows the end of a connection, and wipe that of one that broke the rules.
	settle()
	wipe()
	count(into *Received)
}

type receiver struct {
	Received
	writer   *grainpool.Writer
	landing  lander
	listener *libfabric.Listener
	targetID uint64
	format   string
	log      throttledLog

	link     *libfabric.Link
	peer     string
	fromOurs bool
	heardAt  time.Time
}

// Receive creates a flow and fills it from one sender at a time, until ctx ends. The flow then stays in the domain.
func Receive(ctx context.Context, o ReceiveOptions) (result *Received, err error) {
	definition, err := textfile.Read(o.FlowDef)
	if err != nil {
		return nil, usage.Wrong(err)
	}
	spec, keySize, err := specOf(definition)
	if err != nil {
		return nil, usage.Wrong(fmt.Errorf("%s: %w; use the flow_def.json of the sender's flow", o.FlowDef, err))
	}
	if err := sizeRing(&spec, o); err != nil {
		return nil, usage.Wrong(err)
	}
	route, err := libfabric.At(o.Provider, o.Listen)
	if err != nil {
		return nil, err
	}
	defer route.Close()
	out, err := newDescriptionFile(o.TargetInfo)
	if err != nil {
		return nil, err
	}
	defer out.close()

	writer, err := o.Domain.Create(spec)
	if err != nil {
		return nil, err
	}
	defer func() {
		if result == nil && writer.Origin() != grainpool.Reused {
			err = errors.Join(err, writer.Remove())
		}
		err = errors.Join(err, writer.Close())
	}()
	if err := writer.Adopt(definition, keySize); err != nil {
		return nil, err
	}
	r := &receiver{writer: writer, targetID: rand.Uint64(), format: formatName(spec.Video, spec.Audio), log: throttledLog{log: o.Log}}
	r.ID = spec.ID
	if spec.Audio.Channels == 0 {
		r.landing = newLanding(writer, spec)
		return r.listen(ctx, o, route, out)
	}
	bounce, err := newBounceBuffer(spec.Audio)
	if err != nil {
		return nil, err
	}
	defer bounce.close()
	r.landing = newSampleLanding(writer, spec.Audio, bounce)
	return r.listen(ctx, o, route, out)
}

func (r *receiver) listen(ctx context.Context, o ReceiveOptions, route *libfabric.Route, out *descriptionFile) (result *Received, err error) {
	var registrations atomic.Int64
	ring, err := libfabric.OpenRing(route, r.landing.memory(), &registrations)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, ring.Close()) }()
	if r.listener, err = ring.Listen(route); err != nil {
		return nil, fmt.Errorf("cannot listen on %s: %w; give a free port on one of this host's addresses", o.Listen, err)
	}
	r.Address, r.Registrations = r.listener.Address.String(), int(registrations.Load())
	if err := out.publish(r.describe(o.Provider)); err != nil {
		return nil, errors.Join(err, r.listener.Close())
	}
	o.Log.Info("listening", zap.String("address", r.Address), zap.Stringer("flow", r.ID), zap.String("format", r.format), zap.String("target_info", o.TargetInfo))
	r.link, r.peer = r.listener.Standing, "the sender"
	for ctx.Err() == nil && err == nil {
		err = r.step()
	}
	r.drop()
	err = errors.Join(err, r.listener.Close())
	r.landing.settle()
	r.landing.count(&r.Received)
	return &r.Received, err
}

func (r *receiver) describe(provider string) *description {
	address := r.listener.Address
	d := &description{ID: r.targetID, Provider: provider, AddressFormat: address.Format, Address: address.Bytes}
	if r.listener.Standing != nil {
		d.Receiver = receiverMark
	}
	r.landing.describe(d, r.listener.Start)
	return d
}

// step takes grains for a moment, then answers the door.
func (r *receiver) step() error {
	wait := lookInterval
	if r.link != nil {
		if wait = 0; r.pump() != nil {
			r.drop()
		}
	}
	r.log.catchUp()
	request, err := r.listener.Next(wait)
	if request != nil {
		r.answer(request)
	}
	return err
}

// pump takes completions for a moment. It logs any error that it returns.
func (r *receiver) pump() error {
	const moment = 20 * time.Millisecond
	_, err := r.link.Watch(0)
	for start := time.Now(); err == nil && time.Since(start) < moment; {
		wait := moment
		if r.landing.behind() {
			wait = 0
		}
		var completions []libfabric.Completion
		if completions, err = r.link.Poll(wait); len(completions) == 0 {
			r.landing.caughtUp()
			continue
		}
		if err := r.take(completions); err != nil {
			return err
		}
	}
	if err != nil {
		// Completions may be waiting behind the news of the end.
		for left, _ := r.link.Poll(0); len(left) > 0 && r.take(left) == nil; left, _ = r.link.Poll(0) {
			continue
		}
		r.log.say(zap.WarnLevel, fmt.Sprintf("lost %s: %v", r.peer, err))
	}
	return err
}

func (r *receiver) take(completions []libfabric.Completion) error {
	r.heardAt = time.Now()
	for _, c := range completions {
		if err := r.landing.take(c.Data, r.fromOurs); err != nil {
			r.Refused++
			r.log.say(zap.ErrorLevel, fmt.Sprintf("refused %s: %v", r.peer, err))
			r.drop()
			r.landing.wipe() // a grain of the wrong size may have run over into other slots
			return err
		}
	}
	r.writer.Wake(grainpool.Now())
	return nil
}

// drop ends the connection, if there is one, and then settles the ring.
func (r *receiver) drop() {
	if r.link == nil {
		return
	}
	if r.link != r.listener.Standing {
		_ = r.link.Close() // nothing more can be done with it
		r.link = nil
	}
	r.landing.settle()
}

// answer logs what fails, and goes on: one sender's trouble is not the receiver's.
func (r *receiver) answer(request *libfabric.Request) {
	peer, ours := "the sender at "+request.Peer.Host(), isOurs(request.Greeting)
	var reason, reply []byte
	if ours {
		reason, reply = refusal(request.Greeting, r.targetID, r.format), []byte(greetingMark)
	}
	if reason == nil && r.link != nil && time.Since(r.heardAt) < holdTime {
		reason = append([]byte(greetingMark), refusedBusy)
	}
	if reason != nil {
		r.Refused++
		why := map[byte]string{refusedStale: "its target description is stale", refusedFormat: "its flow has another format than " + r.format, refusedBusy: "another sender is writing"}
		r.log.say(zap.WarnLevel, fmt.Sprintf("refused %s: %s", peer, why[reason[len(greetingMark)]]))
		_ = request.Reject(fitRefusal(reason, r.listener.MaxReason)) // it may have left
		return
	}
	r.drop()
	link, err := request.Accept(reply)
	if err != nil {
		r.log.say(zap.WarnLevel, fmt.Sprintf("cannot accept %s: %v", peer, err))
		return
	}
	r.link, r.peer, r.fromOurs, r.heardAt = link, peer, ours, time.Time{}
	r.Connections++
	r.log.say(zap.InfoLevel, "accepted "+peer)
}
