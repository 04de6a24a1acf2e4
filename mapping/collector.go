package mapping

// collector gathers one invalidation without repeats. It keeps its buffers
// from one invalidation to the next.
type collector struct {
	keys keySet
	// ops holds a list of form, key and argument for each operation.
	ops    keySet
	sweeps []Sweep
	swept  map[Sweep]bool
}

func addOp[T string | []byte](c *collector, form Form, key, arg T) {
	c.ops.commit(appendItem(appendItem(appendItem(c.ops.packed, string(form)), key), arg))
}

func (c *collector) addSweep(sweep Sweep) {
	identity := Sweep{Form: sweep.Form, Key: sweep.Key, Arg: sweep.Arg}
	if c.swept[identity] {
		return
	}
	if c.swept == nil {
		c.swept = map[Sweep]bool{}
	}
	c.swept[identity] = true
	c.sweeps = append(c.sweeps, sweep)
}

// take moves what was gathered into inv.
func (c *collector) take(inv Invalidation) Invalidation {
	inv.Keys = c.keys.take()
	if ops := c.ops.take(); ops.Len() > 0 {
		inv.Ops = make([]Op, ops.Len())
		for i := range inv.Ops {
			form, rest := list(ops.At(i)).cut()
			key, rest := rest.cut()
			arg, _ := rest.cut()
			inv.Ops[i] = Op{Form(form), key, arg}
		}
	}
	inv.Sweeps, c.sweeps, c.swept = c.sweeps, nil, nil
	return inv
}
