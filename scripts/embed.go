// Package scripts embeds the installation scripts in the binary.
package scripts

import _ "embed"

// InstallPackages is the content of install-packages.sh.
//
//go:embed install-packages.sh
var InstallPackages string
