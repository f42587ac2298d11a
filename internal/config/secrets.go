package config

import "github.com/sessionizer/sessionizer/internal/base/secret"

// credential is the text of a secret. It has no Decode method, so no decoder's error can quote it. Each such setting
// has a twin, whose name ends in _FILE, and Report.secret reads the pair.
type credential string

// HasSecret reports whether a secret is set, either directly or through its _FILE twin.
func (r *Report) HasSecret(name string) bool { return r.IsSet(name) || r.IsSet(name+"_FILE") }

// secret returns a setting's text, or follows the file that its twin names. The result is empty if neither is set,
// or if there is a mistake. Unless check is nil, it may refuse a value, with an error that must not quote the value.
func (r *Report) secret(name string, text credential, path string, check func(string) error) secret.Text {
	var err error
	value := secret.Fixed(string(text))
	switch {
	case text != "" && path != "":
		err = Errorf("%[1]s and %[1]s_FILE are both set; unset one", Prefix+name)
	case path != "":
		value, err = r.files.Text(secret.File{Setting: Prefix + name + "_FILE", Path: path}, check)
	case text != "" && check != nil:
		err = check(string(text))
	}

	if err != nil {
		r.Fail(err)
		return secret.Fixed("")
	}
	return value
}

// certificates follows the files of the settings that are named server plus _CA_FILE, _CERT_FILE and _KEY_FILE.
// It returns nil if none of them is set.
func (r *Report) certificates(server, caPath, certPath, keyPath string) *secret.Certificates {
	if caPath == "" && certPath == "" && keyPath == "" {
		return nil
	}

	certificates, err := r.files.Certificates(
		secret.File{Setting: Prefix + server + "_CA_FILE", Path: caPath},
		secret.File{Setting: Prefix + server + "_CERT_FILE", Path: certPath},
		secret.File{Setting: Prefix + server + "_KEY_FILE", Path: keyPath},
	)
	if err != nil {
		r.Fail(err)
	}
	return certificates
}
