package queue

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	json "github.com/go-json-experiment/json/v1"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"heddle/internal/job"
)

const (
	storeFormat = "1"
	// maxFinishedJobs is the number of finished jobs retained, with their keys and driver output.
	maxFinishedJobs = 10_000
)

var (
	metaBucket = []byte("meta")
	// jobsBucket maps job ID to the job as JSON.
	jobsBucket = []byte("jobs")
	// keysBucket maps idempotency key to job ID, and finishedBucket maps completion sequence number to job ID.
	keysBucket, finishedBucket = []byte("keys"), []byte("ended")

	errJobNotFound = errors.New("job not found")
)

// store is the queue's database. Each write is durable when its method returns.
type store struct {
	db          *bbolt.DB
	maxFinished uint64
}

func openStore(path string) (*store, error) {
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: time.Second, NoFreelistSync: true})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("database %s is locked by another process: stop the other coordinator", path)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	err = db.Update(func(tx *bbolt.Tx) error {
		for _, name := range [][]byte{metaBucket, jobsBucket, keysBucket, finishedBucket} {
			if _, err := tx.CreateBucketIfNotExists(name); err != nil {
				return err
			}
		}
		meta := tx.Bucket(metaBucket)
		if found := cmp.Or(string(meta.Get([]byte("format"))), storeFormat); found != storeFormat {
			return fmt.Errorf("unsupported database format %s, expected format %s", found, storeFormat)
		}
		return meta.Put([]byte("format"), []byte(storeFormat))
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), db.Close())
	}
	return &store{db, maxFinishedJobs}, nil
}

func encodeUint64(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

func readJob(tx *bbolt.Tx, id []byte) (j job.Job, err error) {
	text := tx.Bucket(jobsBucket).Get(id)
	if text == nil {
		return j, errJobNotFound
	}
	// Use the single-pass decoder, because listing decodes every job.
	err = jsonv2.Unmarshal(text, &j)
	return j, err
}

func writeJob(tx *bbolt.Tx, j job.Job) error {
	text, err := json.Marshal(j)
	return errors.Join(err, tx.Bucket(jobsBucket).Put(encodeUint64(j.ID), text))
}

// insertBatch calls fn in one transaction, and skips the commit if fn inserted no job.
func (s *store) insertBatch(fn func(*bbolt.Tx) error) error {
	tx, err := s.db.Begin(true)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // No-op after Commit.
	last := tx.Bucket(jobsBucket).Sequence()
	if err := fn(tx); err != nil || tx.Bucket(jobsBucket).Sequence() == last {
		return err
	}
	return tx.Commit()
}

// insertJob assigns j.ID and stores j.
func insertJob(tx *bbolt.Tx, j *job.Job) (err error) {
	if j.ID, err = tx.Bucket(jobsBucket).NextSequence(); err == nil && j.IdempotencyKey != "" {
		err = tx.Bucket(keysBucket).Put([]byte(j.IdempotencyKey), encodeUint64(j.ID))
	}
	return errors.Join(err, writeJob(tx, *j))
}

func findJobByKey(tx *bbolt.Tx, key string) (job.Job, error) {
	return readJob(tx, tx.Bucket(keysBucket).Get([]byte(key)))
}

func (s *store) getJob(id uint64) (j job.Job, err error) {
	err = s.db.View(func(tx *bbolt.Tx) error {
		j, err = readJob(tx, encodeUint64(id))
		return err
	})
	return j, err
}

// forEachJob calls visit for each job, newest first, until visit returns false.
func (s *store) forEachJob(visit func(job.Job) bool) error {
	return s.db.View(func(tx *bbolt.Tx) error {
		cursor := tx.Bucket(jobsBucket).Cursor()
		for id, _ := cursor.Last(); id != nil; id, _ = cursor.Prev() {
			if j, err := readJob(tx, id); err != nil || !visit(j) {
				return err
			}
		}
		return nil
	})
}

// applyTransition updates job id unless it has finished. If apply finishes the job, the earliest finished job may be
// deleted, and prunedTag is its tag.
func (s *store) applyTransition(id uint64, apply transition) (j job.Job, prunedTag string, err error) {
	err = s.db.Update(func(tx *bbolt.Tx) error {
		if j, err = readJob(tx, encodeUint64(id)); err != nil || j.State.IsFinal() {
			return err
		}
		apply(&j)
		if j.State.IsFinal() {
			prunedTag, err = s.recordFinished(tx, id)
		}
		return errors.Join(err, writeJob(tx, j))
	})
	return j, prunedTag, err
}

func (s *store) recordFinished(tx *bbolt.Tx, id uint64) (prunedTag string, err error) {
	bucket := tx.Bucket(finishedBucket)
	sequence, err := bucket.NextSequence()
	if err = errors.Join(err, bucket.Put(encodeUint64(sequence), encodeUint64(id))); err != nil || sequence <= s.maxFinished {
		return "", err
	}
	oldest, err := readJob(tx, bucket.Get(encodeUint64(sequence-s.maxFinished)))
	if err == nil && oldest.IdempotencyKey != "" {
		err = tx.Bucket(keysBucket).Delete([]byte(oldest.IdempotencyKey))
	}
	return oldest.Tag, errors.Join(err, tx.Bucket(jobsBucket).Delete(encodeUint64(oldest.ID)), bucket.Delete(encodeUint64(sequence-s.maxFinished)))
}
