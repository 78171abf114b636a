// Package docs is the manual. Its tests hold the pages' manifests, links and named tests to the product.
package docs
