package redact

import "strings"

// reach says where in a name a term may begin. A term always ends the name.
type reach uint8

const (
	anywhere reach = iota // the term is in no innocent word, so it is found in merchantpassword too
	word                  // pin is in ssl_pin, and not in spin
	whole                 // the name, or the last part of one such as user[auth]
)

type term struct {
	meaning meaning
	reach   reach
}

// terms are in lower case, without punctuation. The longest that fits a name
// decides, which is how page_token is harmless although token is not.
var terms = func() map[string]term {
	all := map[string]term{}
	add := func(m meaning, where reach, heads string, tails ...string) {
		for head := range strings.FieldsSeq(heads) {
			if len(tails) == 0 {
				all[head] = term{m, where}
			}
			for _, tail := range tails {
				all[head+tail] = term{m, where}
			}
		}
	}

	// Credentials.
	add(secret, anywhere, `authorization cookie cookies password passwords passwd pswd pwd passphrase passcode secret secrets
		token credential credentials signature assertion sessionid sessid apikeys codeverifier oauthverifier samlresponse
		merchantpin userpass connectionticket certstr accesscode securehash shasign tamperproofseal privatemerchantid`)
	add(secret, anywhere, "access api auth refresh", "tokens")
	add(secret, anywhere, "backup recovery", "code", "codes")
	add(secret, anywhere, `access account admin api app application auth authentication client consumer customer decryption
		developer digital encryption functions gateway hash hmac integration license master merchant pass private profile
		secret secure security service session shared sign signature signing store subscription terminal tran trans
		transaction webhook working`, "key")
	add(secret, word, "reg um pmt check write", "key")
	add(secret, word, "basic http proxy temp", "auth")
	add(secret, word, "pass pw pin pinblock otp totp jwt bearer hmac mnemonic seedphrase secretanswer securityanswer")
	add(secret, whole, "auth xauth authentication session sig xkey mkey strkey umhash hdnts hdnea cle")
	add(unlessTwilioID, whole, "sid")
	add(ifRandom|ifBesideCard, word, "key")
	add(ifRandom, word, "auth authorization", "code")
	add(ifRandom, whole, "tokens")
	add(ifBesideCard, anywhere, "hash")
	add(ifBesideCard, whole, "sign salt certificateid gatewayid agentcode")
	add(ifRandom|ifCodeBesideCard|ifInGrant, whole, "code")

	// Cards and accounts.
	add(secret, anywhere, "card account acct", "number", "num", "nbr", "no")
	add(secret, word, "cc acc", "number", "num", "no")
	add(secret, anywhere, `securitycode cardcode cardsecval cardverification cvv cvc cavv cryptogram authenticationvalue
		magstripe magdata magneticstripe swipedata trackdata emvdata emvauthdata emvapprovaldata socialsecuritynumber`)
	add(secret, word, "pan dpan iban ssn cvd cvn ccv cv2 csc track1 track2 track3")
	add(ifDigits, anywhere, "bankaccount checkaccount paymentaccount umaccount checkdda")
	add(ifDigits|holdsCard, anywhere, "creditcard")
	add(ifDigits, whole, "xaccount cacct acct porteur")
	add(ifCode, anywhere, "verification validation security", "value", "val", "number", "num", "str")
	add(ifCode, anywhere, "cardidnumber cardvalidationcode cardverificationcode codigoseguridad codigodeseguridad")
	add(ifCode, word, "cv cvm cvt cav2 cvmvalue cvnum cvnumber cvcode seccode")
	add(ifCodeBesideCard, word, "cid sec security verification verificationcode validationcode crypto")
	add(ifCodeBesideCard, whole, "b5 pstncc")
	add(numberOfCard, whole, "number num no account")
	add(holdsCard, anywhere, "card carddetails cardinfo")

	// Names that only look like these.
	add(harmless, anywhere, "page pagination paging continuation cursor idempotency idempotence", "token", "key")
	add(harmless, word, "next prev previous sync skip delta resume marker scroll clientrequest", "token")
	add(harmless, word, `public pub publishable site websocket cache surrogate object s3 file primary foreign sort partition range
		row shard lookup dedup deduplication unique group issue project evaluated start thread`, "key")
	add(harmless, word, "max total prompt completion output per first eos bos pad stop", "token")
	add(harmless, word, "boarding first second single multi season day", "pass")
	add(harmless, word, "email mail function method", "signature")
	add(harmless, word, "authorization auth session", "number", "num", "no")
	return all
}()

const longestTerm = 24

var (
	// fillers follow a term without changing what it names, as in tokenValue.
	fillers = set(`value val data str string text code number num no digits hash digest confirmation confirm again repeat
		b64 base64 base hex pem raw plain plaintext encrypted enc new old v`)

	// A name with one of these anywhere in it is secret, as password_for_admin is, unless a description follows.
	strongWords  = set("password passwd passphrase pwd secret apikey secretkey privatekey accesstoken refreshtoken authtoken")
	codeWords    = strings.Fields("cvv cvc cvd cvn ccv cv2 csc")
	descriptions = set(`id ids sid arn ref name names type kind format status state result response resp check match
		indicator presence error errors message url uri link path file count length size min max limit age days at on date
		time expires expiry expiration ttl changed updated created last used required enabled policy strength reset
		rotation scanning version prefix hint label description field scope scopes method algorithm mode source`)

	// In a body these are mostly harmless; in a URL they are API keys, OAuth codes and tickets.
	secretInQuery = set("key code ticket")

	// A message about a secret has one of these, and a secret does not.
	proseWords = set("is are was has not must cannot can should too invalid expired missing required incorrect mismatch")

	// The last words of the names in a pair, such as {"name": "password", "value": "..."}.
	labelWords = set("name key field header type id label param parameter")
	valueWords = set("value values val content")
)

func set(words string) map[string]bool {
	members := map[string]bool{}
	for member := range strings.FieldsSeq(words) {
		members[member] = true
	}
	return members
}
