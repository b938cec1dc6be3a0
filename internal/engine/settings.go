package engine

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"encoding/hex"
	"os"
	"text/template"
)

const configFile = "config.xml"

var (
	//go:embed config.xml
	serverConfig []byte
	//go:embed users.xml
	usersTemplate string
)

// settings go to the child over its standard input. It learns only the hashes of the passwords.
type settings struct {
	Library    string
	Port       int
	WriterHash string
	ReaderHash string
}

func hashPassword(password string) string {
	sum := sha256.Sum256([]byte(password))
	return hex.EncodeToString(sum[:])
}

// write puts ClickHouse's configuration into the current folder.
func (s settings) write() error {
	var users bytes.Buffer
	if err := template.Must(template.New("users").Parse(usersTemplate)).Execute(&users, s); err != nil {
		return err
	}
	if err := os.WriteFile("users.xml", users.Bytes(), 0o600); err != nil {
		return err
	}
	return os.WriteFile(configFile, serverConfig, 0o600)
}
