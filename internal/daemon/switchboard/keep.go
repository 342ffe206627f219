package switchboard

import "go.uber.org/zap"

// rehearse says why the records of some lines could not be stored. It changes no stored state.
func (b *Board) rehearse(lines []*line) error {
	b.storing.Lock()
	defer b.storing.Unlock()
	return b.store.rehearse(b.snapshot().with(recordsOf(lines)))
}

// keep stores what has already happened, so a failure is an alarm, and Maintain tries again.
// The takes of a salvo that end together share one write.
func (b *Board) keep(records map[string]record) {
	b.mutex.Lock()
	b.state = b.state.with(records)
	edition := b.state.edition
	b.mutex.Unlock()
	b.storing.Lock()
	defer b.storing.Unlock()
	if b.savedEdition < edition {
		b.save()
	}
}

// Maintain stores the state again if that has failed, or its file was removed. Call it about once a second.
func (b *Board) Maintain() {
	b.storing.Lock()
	defer b.storing.Unlock()
	if b.unsaved == nil && !b.store.lostItsFile() {
		return
	}
	if b.save() {
		b.log.Info("the connections are stored again")
	}
}

// save reports whether the state is stored. The caller holds storing.
func (b *Board) save() bool {
	present := b.snapshot()
	err := b.store.save(present)
	if err != nil && b.unsaved == nil {
		b.log.Error("the connections on air are not stored, so that is tried again each second", zap.Error(err))
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.unsaved = err
	if err == nil {
		b.unusable = nil
		b.savedEdition = present.edition
	}
	return err == nil
}

func recordsOf(lines []*line) map[string]record {
	records := map[string]record{}
	for _, l := range lines {
		records[l.name()] = l.record
	}
	return records
}
