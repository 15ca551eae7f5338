package projections

import (
	"cmp"
	"slices"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/huoban"
)

// objectKey names a Skill or an Adapter. Without a Kind it names either.
type objectKey struct {
	Kind huoban.Kind
	Name string
}

// definition is a Skill or Adapter as the operator or the runtime wrote it.
type definition struct {
	objectKey
	label        string
	json         []byte
	byOperator   bool
	source       string
	adapterRef   string
	trustRef     string
	capabilities []events.Ref // sorted
	declared     *declaration
}

// object is a definition with its standing in one run.
type object struct {
	*definition
	adapter *object
	// inStart says that run.started holds the object, so that its claims were checked then.
	inStart bool

	standing                     Trust
	signatureFault               string
	needsSandbox, needsNoNetwork bool
}

// catalog is the objects of one side: the operator's rules, or a run's run.started.
type catalog struct {
	byOperator  bool
	definitions map[objectKey]*definition
	order       []*definition
	trusts      map[objectKey]*huoban.TrustSpec // by subject
	named       map[string]*huoban.TrustSpec    // those without a subject, which a trustRef may name
	policy      *policy
}

// add files a Skill, Adapter, Trust or Policy. It returns a fault if an earlier object leaves it no force.
func (c *catalog) add(written huoban.Object, spec any) *huoban.Fault {
	d := &definition{objectKey: objectKey{written.Kind, written.Name}, json: written.JSON, byOperator: c.byOperator}
	var inline *huoban.TrustSpec
	switch spec := spec.(type) {
	case *huoban.SkillSpec:
		d.source, d.adapterRef, d.trustRef, inline = localSource, string(spec.AdapterRef), string(spec.TrustRef), spec.Trust
		d.capabilities, d.declared = slices.Sorted(slices.Values(spec.Capabilities)), newDeclaration(spec.SideEffects.Declared)
	case *huoban.AdapterSpec:
		d.source, d.trustRef, inline = spec.Source.Type, string(spec.TrustRef), spec.Trust
		d.capabilities, d.declared = slices.Sorted(slices.Values(spec.Capabilities)), newDeclaration(spec.SideEffects.Declared)
	case *huoban.TrustSpec:
		if spec.SubjectRef.Name == "" {
			put(&c.named, written.Name, spec)
			return nil
		}
		return c.addTrust(written, objectKey(spec.SubjectRef), spec)
	case *huoban.PolicySpec:
		if c.policy == nil {
			c.policy = new(policy)
		}
		c.policy.add(written.Name, spec, c.byOperator)
		return nil
	default:
		return nil
	}
	if !put(&c.definitions, d.objectKey, d) {
		return written.Fault("/metadata/name", "an earlier one has this name")
	}
	d.label, c.order = string(d.Kind)+" "+quote(d.Name), append(c.order, d)
	if inline != nil {
		return c.addTrust(written, d.objectKey, inline)
	}
	return nil
}

func (c *catalog) addTrust(written huoban.Object, subject objectKey, spec *huoban.TrustSpec) *huoban.Fault {
	if !put(&c.trusts, subject, spec) {
		return written.Fault("/spec", quote(subject.Name)+" has a Trust already")
	}
	return nil
}

// put adds a key that m does not have, and reports whether it did.
func put[K comparable, V any](m *map[K]V, key K, value V) bool {
	if _, taken := (*m)[key]; taken {
		return false
	}
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
	return true
}

// find returns the object of this kind and name, or else one of the other kind. A Skill comes before an Adapter.
func (c *catalog) find(key objectKey) *definition {
	return cmp.Or(c.definitions[key], c.definitions[objectKey{huoban.KindSkill, key.Name}], c.definitions[objectKey{huoban.KindAdapter, key.Name}])
}

// trustOf returns this side's Trust of an object. One that names another subject is never borrowed by a trustRef.
func (c *catalog) trustOf(d *definition) *huoban.TrustSpec {
	if c.byOperator && !d.byOperator {
		// Nor can the runtime's object lay claim to a Trust that the operator wrote for an object of its own.
		return cmp.Or(c.trusts[d.objectKey], c.trusts[objectKey{Name: d.Name}], c.unclaimed(d.trustRef))
	}
	return cmp.Or(c.trusts[d.objectKey], c.trusts[objectKey{Name: d.Name}], c.named[d.trustRef])
}

func (c *catalog) unclaimed(trustName string) *huoban.TrustSpec {
	trust := c.named[trustName]
	for i := 0; trust != nil && i < len(c.order); i++ {
		if c.order[i].trustRef == trustName {
			return nil
		}
	}
	return trust
}

// resolver gives definitions their standing. Where both sides hold a Skill or Adapter of one name, or a Trust of one
// subject, the operator's counts.
type resolver struct {
	rules   *Rules
	runtime *catalog
	objects map[*definition]*object
}

func (r *resolver) find(key objectKey) *definition {
	return cmp.Or(r.rules.catalog.find(key), r.runtime.find(key))
}

func (r *resolver) resolve(d *definition) *object {
	if o := r.objects[d]; o != nil {
		return o
	}
	o := &object{definition: d}
	put(&r.objects, d, o)
	if d.adapterRef != "" {
		key := objectKey{huoban.KindAdapter, d.adapterRef}
		if found := cmp.Or(r.rules.catalog.definitions[key], r.runtime.definitions[key]); found != nil {
			o.adapter = r.resolve(found)
		}
	}
	trust, lowerOnly := r.rules.catalog.trustOf(d), false
	if trust == nil {
		trust, lowerOnly = r.runtime.trustOf(d), d.byOperator
	}
	o.deriveTrust(o.adapter, trust, lowerOnly, r.rules.keys)
	return o
}
