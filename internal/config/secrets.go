package config

import "github.com/sessionizer/sessionizer/internal/base/secret"

// has reports whether a secret is set, in either way.
func (v *validator) has(name string) bool { return v.given[name]+v.given[name+"_FILE"] != "" }

// secret reads a setting, or follows the file that its twin names. It gives "" if neither is set, or one is wrong.
// check may refuse a value, or be nil.
func (v *validator) secret(name, text, path string, check func(string) error) secret.Text {
	var err error
	value := secret.Fixed(text)
	switch {
	case text != "" && path != "":
		err = Errorf("%[1]s and %[1]s_FILE are both set; unset one", Prefix+name)
	case path != "":
		value, err = v.files.Text(secret.File{Setting: Prefix + name + "_FILE", Path: path}, check)
	case text != "" && check != nil:
		err = check(text)
	}
	if err != nil {
		v.errors = append(v.errors, err)
		return secret.Fixed("")
	}
	return value
}

// certificates follows a server's settings _CA_FILE, _CERT_FILE and _KEY_FILE. It returns nil if none is set.
func (v *validator) certificates(server, caFile, certFile, keyFile string) *secret.Certificates {
	if caFile+certFile+keyFile == "" {
		return nil
	}
	file := func(suffix, path string) secret.File {
		return secret.File{Setting: Prefix + server + suffix, Path: path}
	}
	certificates, err := v.files.Certificates(file("_CA_FILE", caFile), file("_CERT_FILE", certFile), file("_KEY_FILE", keyFile))
	if err != nil {
		v.errors = append(v.errors, err)
	}
	return certificates
}
