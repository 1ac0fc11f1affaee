// Package web holds the dashboard's templates, style and script. They are served as they are, with no build step.
package web

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"sync"
)

//go:embed templates static
var files embed.FS

// The two folders.
var (
	Templates, _ = fs.Sub(files, "templates")
	Static, _    = fs.Sub(files, "static")
)

// Version changes with any static file, so that browsers can keep them for ever.
var Version = sync.OnceValue(func() string {
	digest := sha256.New()
	names, _ := fs.Glob(Static, "*") // The pattern is sound, and the files are in the binary.
	for _, name := range names {
		content, _ := fs.ReadFile(Static, name)
		digest.Write(content)
	}
	return fmt.Sprintf("%x", digest.Sum(nil)[:6])
})
