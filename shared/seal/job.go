package seal

import "github.com/google/uuid"

// jobs cannot be a workload's name, which has no spaces.
const jobs = "the jobs"

// SealJob hides what a job must remember through a restart, such as the value that it erases.
func (r *Ring) SealJob(id uuid.UUID, plain []byte) ([]byte, error) {
	return r.For(jobs).seal(purposeSecret, id, plain)
}

// OpenJob returns what was sealed for the job.
func (r *Ring) OpenJob(id uuid.UUID, envelope []byte) ([]byte, error) {
	return r.For(jobs).open(purposeSecret, id, envelope)
}
