// Package e2e runs the fleetplan binary against real servers, as a user would,
// and judges it by what those servers saw. It imports none of the product.
package e2e
