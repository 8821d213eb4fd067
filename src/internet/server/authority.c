#include "internet/server/authority.h"

#include <gnutls/x509.h>
#include <string.h>
#include <time.h>

#include "base/hash.h"

#define AUTHORITY_NAME "CN=Internal Root CA"
#define DAY_S (24 * 60 * 60L)
#define ID_BYTES 20

static gnutls_x509_crt_t root;
static gnutls_x509_privkey_t root_key, server_key;
static uint8_t root_id[ID_BYTES];

static bool make_key(gnutls_x509_privkey_t *key)
{
	unsigned curve = GNUTLS_CURVE_TO_BITS(GNUTLS_ECC_CURVE_SECP256R1);

	return gnutls_x509_privkey_init(key) >= 0 &&
	       gnutls_x509_privkey_generate(*key, GNUTLS_PK_ECDSA, curve, 0) >= 0;
}

/* The two ids and the usage are what the strictest clients, such as Python 3.13, insist on. */
static bool describe(gnutls_x509_crt_t certificate, gnutls_x509_privkey_t key, const uint8_t *id,
		     unsigned usage)
{
	time_t now = time(NULL);
	uint8_t serial[16];

	random_bytes(serial, sizeof(serial));
	serial[0] = 1; /* positive, and in its shortest form */
	return gnutls_x509_crt_set_version(certificate, 3) >= 0 &&
	       gnutls_x509_crt_set_serial(certificate, serial, sizeof(serial)) >= 0 &&
	       gnutls_x509_crt_set_activation_time(certificate, now - 30 * DAY_S) >= 0 &&
	       gnutls_x509_crt_set_expiration_time(certificate, now + 335 * DAY_S) >= 0 &&
	       gnutls_x509_crt_set_key(certificate, key) >= 0 &&
	       gnutls_x509_crt_set_basic_constraints(certificate, key == root_key, -1) >= 0 &&
	       gnutls_x509_crt_set_key_usage(certificate, usage) >= 0 &&
	       gnutls_x509_crt_set_subject_key_id(certificate, id, ID_BYTES) >= 0 &&
	       gnutls_x509_crt_set_authority_key_id(certificate, root_id, ID_BYTES) >= 0;
}

static bool sign(gnutls_x509_crt_t certificate)
{
	return gnutls_x509_crt_sign2(certificate, root, root_key, GNUTLS_DIG_SHA256, 0) >= 0;
}

bool authority_make(struct buffer *certificate)
{
	gnutls_datum_t text;

	random_bytes(root_id, sizeof(root_id));
	if (!make_key(&root_key) || gnutls_x509_crt_init(&root) < 0 ||
	    gnutls_x509_crt_set_dn(root, AUTHORITY_NAME, NULL) < 0 ||
	    !describe(root, root_key, root_id, GNUTLS_KEY_KEY_CERT_SIGN | GNUTLS_KEY_CRL_SIGN) ||
	    !sign(root) || gnutls_x509_crt_export2(root, GNUTLS_X509_FMT_PEM, &text) < 0)
		return false;
	buffer_add(certificate, text.data, text.size);
	gnutls_free(text.data);
	return true;
}

static bool describe_server(gnutls_x509_crt_t certificate, const char *host)
{
	unsigned length = (unsigned)strlen(host);
	uint8_t id[ID_BYTES];

	random_bytes(id, sizeof(id));
	/* A name that no certificate can hold is left out, for a client that does not look. */
	(void)gnutls_x509_crt_set_subject_alt_name(certificate, GNUTLS_SAN_DNSNAME, host, length,
						   GNUTLS_FSAN_SET);
	return gnutls_x509_crt_set_dn_by_oid(certificate, GNUTLS_OID_X520_COMMON_NAME, 0, host,
					     length < 64 ? length : 64) >= 0 &&
	       gnutls_x509_crt_set_key_purpose_oid(certificate, GNUTLS_KP_TLS_WWW_SERVER, 0) >= 0 &&
	       describe(certificate, server_key, id, GNUTLS_KEY_DIGITAL_SIGNATURE);
}

gnutls_certificate_credentials_t authority_vouch(const char *host)
{
	gnutls_certificate_credentials_t credentials;
	gnutls_x509_crt_t certificate;

	if ((!server_key && !make_key(&server_key)) || gnutls_x509_crt_init(&certificate) < 0 ||
	    gnutls_certificate_allocate_credentials(&credentials) < 0)
		abort();
	gnutls_certificate_set_flags(credentials, GNUTLS_CERTIFICATE_SKIP_KEY_CERT_MATCH);
	if (!describe_server(certificate, host) || !sign(certificate) ||
	    gnutls_certificate_set_x509_key(credentials, &certificate, 1, server_key) < 0)
		gnutls_certificate_free_credentials(MOVE(credentials, NULL));
	gnutls_x509_crt_deinit(certificate);
	return credentials;
}
