package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/weirproxy/weir/internal/route"
)

const maxFile = 16 * MB

// A Source is where a configuration comes from: a file, or one upstream for all requests, with the
// command line's overrides.
type Source struct {
	File     string
	Upstream string
	Listen   []string
	API      string
	Data     string
	// Cert and Key replace the file's tls.
	Cert, Key string
}

// Load reads the configuration as it stands now, with its certificates. The error for a bad file is [Faults].
func (s Source) Load() (*Config, error) {
	cfg, r, err := s.base()
	if err != nil {
		return nil, err
	}
	if err := s.override(cfg); err != nil {
		return nil, err
	}
	if err := cfg.check(r); err != nil {
		return nil, err
	}
	if err := cfg.loadCertificates(r); err != nil {
		return nil, err
	}
	return cfg, cfg.checkLoops()
}

func (s Source) base() (*Config, *report, error) {
	if s.Upstream != "" {
		cfg, err := forUpstream(s.Upstream)
		return cfg, &report{file: "command line"}, err
	}
	text, err := read(s.File)
	if err != nil {
		return nil, nil, err
	}
	return decodeFile(s.File, text)
}

func (s Source) override(cfg *Config) error {
	if len(s.Listen) > 0 {
		cfg.Listen = make([]Listener, len(s.Listen))
	}
	for i, text := range s.Listen {
		if err := cfg.Listen[i].UnmarshalText([]byte(text)); err != nil {
			return fmt.Errorf("--listen: %w", err)
		}
	}
	if s.API != "" {
		if err := cfg.API.Listen.UnmarshalText([]byte(s.API)); err != nil {
			return fmt.Errorf("--api: %w", err)
		}
	}
	if s.Data != "" {
		cfg.Data = s.Data
	}
	if s.Cert+s.Key != "" {
		cfg.TLS = []Certificate{{Cert: s.Cert, Key: s.Key}}
	}
	return nil
}

func read(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, int64(maxFile)+1))
	if Size(len(text)) > maxFile {
		return nil, Faults{{File: name, Message: "the file is larger than " + maxFile.String()}}
	}
	return text, err
}

// forUpstream returns the configuration with one route and one upstream, both named "default".
func forUpstream(url string) (*Config, error) {
	cfg, upstream, all := new(Config), &Upstream{Servers: make([]Server, 1)}, &Route{Upstream: "default"}
	if err := upstream.Servers[0].UnmarshalText([]byte(url)); err != nil {
		return nil, fmt.Errorf("--upstream: %w", err)
	}
	cfg.setDefaults()
	upstream.setDefaults()
	all.setDefaults()
	all.Match = []route.Pattern{route.Everything}
	cfg.Upstreams, cfg.Routes = map[string]*Upstream{"default": upstream}, map[string]*Route{"default": all}
	return cfg, nil
}

// Parse reads a file's text, but not the certificates that it names. The error is [Faults].
func Parse(name string, text []byte) (*Config, error) {
	cfg, r, err := decodeFile(name, text)
	if err != nil {
		return nil, err
	}
	return cfg, cfg.check(r)
}

func decodeFile(name string, text []byte) (*Config, *report, error) {
	root, err := parseYAML(text)
	if err != nil {
		return nil, nil, Faults{syntaxFault(name, text, err)}
	}
	cfg, d := &Config{concealer: concealer(text)}, newDecoder(name)
	d.decode("", root, reflect.ValueOf(cfg).Elem())
	return cfg, d.report, d.err()
}

// versionLine finds the directive for YAML 1.2, which the parser reads but takes only as 1.1.
var versionLine = regexp.MustCompile(`\A(\x{FEFF}?(?:\s|#.*\n)*%YAML 1\.)2`)

// parseYAML returns the text's one document, which may be null.
func parseYAML(text []byte) (*yaml.Node, error) {
	root := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}
	text = versionLine.ReplaceAll(text, []byte("${1}1"))
	for documents := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := documents.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, err
		case len(document.Content) == 0 || document.Content[0].ShortTag() == "!!null":
		case root.Tag != "!!null":
			return nil, &yaml.LoadError{Message: "a second document follows ---; weir reads one", Mark: yaml.Mark{Line: document.Line}}
		default:
			root = document.Content[0]
		}
	}
}

var misplacedSpace = regexp.MustCompile(`^[ -]*(\w+:)?\x{A0}`)

func syntaxFault(name string, text []byte, err error) Fault {
	syntax, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return Fault{File: name, Message: err.Error()}
	}
	fault := Fault{File: name, Line: syntax.Mark.Line, Message: syntax.Message}
	if from := syntax.ContextMark.Line; from != 0 && from != fault.Line {
		fault.Message += fmt.Sprintf(" (%s from line %d)", syntax.ContextMsg, from)
	}
	lines := strings.Split(string(text), "\n")
	at := min(max(fault.Line, 1), len(lines))
	if i := slices.IndexFunc(lines, func(line string) bool { return !utf8.ValidString(line) }); i >= 0 && strings.Contains(fault.Message, "UTF-8") {
		return Fault{File: name, Line: i + 1, Message: "the line is not UTF-8; save the file in that encoding"}
	}
	noBreak := slices.IndexFunc(lines[:at], misplacedSpace.MatchString)
	switch line := lines[at-1]; {
	case noBreak >= 0:
		fault.Message += fmt.Sprintf("; line %d has a no-break space, as text from a web page may; type a plain one", noBreak+1)
	case strings.HasPrefix(line, "```"):
		fault.Message += "; remove the ``` lines, which are Markdown"
	case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
		fault.Message += "; indent with spaces, not tabs"
	case strings.ContainsAny(line, "{[*"):
		fault.Message += "; a value that holds { } [ ] or starts with * may need quotes"
	}
	return fault
}
