// This file keeps the Go tools out of node_modules. There is no Go code here.
module github.com/weirproxy/weir/internal/dashboard/ui
