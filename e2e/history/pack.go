package history

import (
	"bytes"
	"encoding/json"
	"weak"

	"github.com/klauspost/compress/s2"
)

// Objects of one kind and time are much alike, so each is compressed against a sample of the latest.
const (
	sampleBytes      = 32 << 10
	objectsPerSample = 1000
)

// packed is a compressed object.
type packed struct {
	sample *s2.Dict
	data   []byte
	// common is kept only while it is in use, as it is several times the size of data.
	common weak.Pointer[Common]
}

// packer compresses the objects of one kind.
type packer struct {
	sample  *s2.Dict
	latest  []byte
	objects int
	scratch []byte
}

func (p *packer) pack(change *Change) {
	p.latest = append(p.latest, change.Object...)
	p.latest = p.latest[max(len(p.latest)-sampleBytes, 0):]
	if p.objects%objectsPerSample == 0 {
		p.sample = s2.MakeDict(bytes.Clone(p.latest), nil)
	}
	// Too few bytes make no sample.
	if p.sample == nil {
		return
	}
	p.objects++
	p.scratch = p.sample.Encode(p.scratch[:cap(p.scratch)], change.Object)
	change.Object, change.packed = nil, &packed{sample: p.sample, data: bytes.Clone(p.scratch)}
}

// JSON returns the object, whether or not it is packed. The caller must not modify it.
func (c *Change) JSON() json.RawMessage {
	if c.packed == nil {
		return c.Object
	}
	object, _ := c.packed.sample.Decode(nil, c.packed.data) // it is the packer's own output
	return object
}

// unpacked returns the record as a history that does not pack would have it.
func (r Record) unpacked() Record {
	if c := r.Change; c != nil && c.packed != nil {
		r.Change = &Change{Type: c.Type, Ref: c.Ref, Version: c.Version, Apart: c.Apart, About: c.About, Object: c.JSON()}
	}
	return r
}
