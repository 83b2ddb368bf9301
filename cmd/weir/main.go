// Command weir stands in front of HTTP backends and keeps them alive under a surge.
package main

import (
	"os"

	"github.com/weirproxy/weir/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args)) }
