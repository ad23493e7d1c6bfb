//go:build external && linux

package dist_test

import (
	"os"
	"path/filepath"
	"testing"
)

// pressTab is, for each shell, its options and the script that prints what Tab
// offers after "mcpedge se".
var pressTab = map[string]struct {
	options []string
	script  string
}{
	"bash": {[]string{"--norc", "-c"}, `
		source /usr/share/bash-completion/bash_completion
		complete -p mcpedge || __load_completion mcpedge
		COMP_LINE='mcpedge se' COMP_POINT=10 COMP_WORDS=(mcpedge se) COMP_CWORD=1
		$(complete -p mcpedge | sed -E 's/.*-F ([^ ]+).*/\1/')
		echo "${COMPREPLY[@]}"`},
	// Outside its line editor zsh can show no list, so _describe prints it.
	"zsh": {[]string{"-f", "-c"}, `
		autoload -U compinit && compinit -u -D
		_describe() { print -l $completions }
		words=(mcpedge se) CURRENT=2
		${_comps[mcpedge]:?}`},
	"fish": {[]string{"-c"}, `
		complete --do-complete 'mcpedge se'`},
	"pwsh": {[]string{"-NoProfile", "-Command"}, `
		(TabExpansion2 'mcpedge se' 10).CompletionMatches.CompletionText`},
}

// completes checks each shell after its line of set-up, with bin on PATH.
func completes(t *testing.T, bin string, setUp map[string]string) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	t.Setenv("POWERSHELL_TELEMETRY_OPTOUT", "1")
	// Without this folder, fish starts to index the manual pages in the background.
	must(t, os.MkdirAll(filepath.Join(home, ".local/share/fish/generated_completions"), 0o755))
	for shell, line := range setUp {
		t.Run(shell, func(t *testing.T) {
			tab := pressTab[shell]
			contains(t, run(t, home, shell, append(tab.options, line+tab.script)...), "search", "serve")
		})
	}
}

// completesUnder checks that bash and fish find the completions under a prefix
// by themselves, and zsh once it knows their folder.
func completesUnder(t *testing.T, prefix, zshFolder string) {
	t.Setenv("XDG_DATA_DIRS", filepath.Join(prefix, "share"))
	completes(t, filepath.Join(prefix, "bin"), map[string]string{
		"bash": "",
		"fish": "",
		"zsh":  "fpath+=('" + filepath.Join(prefix, "share", zshFolder) + "')",
	})
}
