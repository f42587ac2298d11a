package config

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/kafka/login"
)

// The settings that each kind of login requires, and those that only OAuth may have.
var (
	passwordNeeds = []string{"KAFKA_USER", "KAFKA_PASSWORD"}
	oauthNeeds    = []string{"KAFKA_OAUTH_TOKEN_URL", "KAFKA_OAUTH_CLIENT_ID", "KAFKA_OAUTH_CLIENT_SECRET"}
	oauthExtras   = []string{"KAFKA_OAUTH_SCOPES", "KAFKA_OAUTH_AUDIENCE", "KAFKA_OAUTH_EXTENSIONS", "KAFKA_OAUTH_CA_FILE"}
)

// login returns the zero Method if there is none.
func (v *validator) login(s *settings) login.Method {
	if s.KafkaMechanism == "" {
		for _, name := range slices.Concat(passwordNeeds, oauthNeeds) {
			if v.has(name) {
				v.fail("%[1]s%[2]s needs %[1]sKAFKA_SASL_MECHANISM: plain, scram-sha-256, scram-sha-512 or oauthbearer", Prefix, name)
				break
			}
		}
		return login.Method{}
	}
	kind := choice(v, "KAFKA_SASL_MECHANISM", strings.ReplaceAll(s.KafkaMechanism, "_", "-"), login.Plain, login.Scram256, login.Scram512, login.OAuthBearer, login.MSKIAM)
	switch kind {
	case "":
		return login.Method{}
	case login.MSKIAM:
		v.checkLogin(kind, nil, slices.Concat(passwordNeeds, oauthNeeds, oauthExtras))
		return login.WithIAM()
	case login.OAuthBearer:
		v.checkLogin(kind, oauthNeeds, passwordNeeds)
		return login.WithOAuth(v.oauth(s))
	}
	v.checkLogin(kind, passwordNeeds, slices.Concat(oauthNeeds, oauthExtras))
	method := login.WithPassword(kind, v.secret("KAFKA_USER", s.KafkaUser, s.KafkaUserFile, nil), v.secret("KAFKA_PASSWORD", s.KafkaPassword, s.KafkaPasswordFile, nil))
	method.User = s.KafkaUser // one from a file is kept as secret as the password
	return method
}

func (v *validator) checkLogin(kind login.Kind, needed, unused []string) {
	for _, name := range needed {
		if !v.has(name) {
			v.fail("%[1]sKAFKA_SASL_MECHANISM=%[2]s needs %[1]s%[3]s", Prefix, kind, name)
		}
	}
	for _, name := range unused {
		if v.has(name) {
			v.warnings = append(v.warnings, Prefix+name+" does nothing with "+Prefix+"KAFKA_SASL_MECHANISM="+string(kind))
		}
	}
}

func (v *validator) oauth(s *settings) login.OAuth {
	u, err := url.Parse(s.OAuthTokenURL)
	if s.OAuthTokenURL != "" && (err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || strings.Contains(s.OAuthTokenURL, "@")) {
		// The value is not shown, in case it holds the secret.
		v.fail("%sKAFKA_OAUTH_TOKEN_URL must be http[s]://host[:port]/path, with no login in it", Prefix)
	}
	return login.OAuth{
		TokenURL:     s.OAuthTokenURL,
		ClientID:     v.secret("KAFKA_OAUTH_CLIENT_ID", s.OAuthClientID, s.OAuthClientIDFile, nil),
		ClientSecret: v.secret("KAFKA_OAUTH_CLIENT_SECRET", s.OAuthClientSecret, s.OAuthClientSecretFile, nil),
		Scopes:       strings.Fields(strings.ReplaceAll(s.OAuthScopes, ",", " ")),
		Audience:     s.OAuthAudience,
		Extensions:   v.extensions(s.OAuthExtensions),
		Transport:    v.certificates("KAFKA_OAUTH", s.OAuthCAFile, "", "").Transport(),
	}
}

// extension is a pair as RFC 7628 allows it.
var extension = regexp.MustCompile(`^([A-Za-z]+) *= *([ -~]+)$`)

func (v *validator) extensions(text string) map[string]string {
	pairs := map[string]string{}
	for _, pair := range list(text) {
		parts := extension.FindStringSubmatch(pair)
		if parts == nil || parts[1] == "auth" || pairs[parts[1]] != "" {
			v.fail("%sKAFKA_OAUTH_EXTENSIONS must be name=value pairs with commas between them; a name is letters only, comes once, and is not auth", Prefix)
			return nil
		}
		pairs[parts[1]] = parts[2]
	}
	return pairs
}
