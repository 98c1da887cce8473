// Package browsertest walks the operator's page in headless Chromium. It holds
// only tests, and is a module of its own so that no host gets the driver.
//
//	go test                    # needs chromium on PATH
//	go test -screenshots DIR   # also saves every page, wide and narrow, light and dark
package browsertest
