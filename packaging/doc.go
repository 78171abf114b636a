// Package packaging holds the script that builds a release, and tests that use what it builds as a newcomer would.
package packaging
