// Package executor rolls a deployment over its fleet, and asserts what runs there.
// It reports through [Options.Events], and never prints.
//
// [Plan] and [OpenRevision] read only the state store. Every other function is
// a run, which reaches the hosts or their provider, and returns when it is over.
// A run that changes anything holds the deployment's lease, which keeps other runs out.
//
// # Errors and results
//
// An error from a run means that the input was bad or the state could not be
// read, and that nothing was changed. Whatever else ends it, be it a failure, a
// refusal or the end of the context, is told by [Result.Outcome] with a nil error.
//
// # Names
//
// An instance's ID is GROUP/NAME. A revision is named by its digest, which is
// the Revision of a [manifest.Deployment].
package executor
