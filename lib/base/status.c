#include "ucomm/status.h"

#include "base/list.h"

static const char *const texts[] = {
    [-UCOMM_OK] = "success",
    [-UCOMM_E_INVALID] = "invalid argument",
    [-UCOMM_E_STATE] = "not allowed now",
    [-UCOMM_E_UNSUPPORTED] = "not supported",
    [-UCOMM_E_NO_RESOURCE] = "out of resources",
    [-UCOMM_E_NOT_FOUND] = "not found",
    [-UCOMM_E_BUSY] = "busy",
    [-UCOMM_E_ADDRESS_IN_USE] = "address in use",
    [-UCOMM_E_REFUSED] = "connection refused",
    [-UCOMM_E_UNREACHABLE] = "peer unreachable",
    [-UCOMM_E_PROTOCOL] = "protocol error",
    [-UCOMM_E_TIMEOUT] = "timed out",
    [-UCOMM_E_CANCELED] = "canceled",
    [-UCOMM_E_CLOSED] = "connection closed",
    [-UCOMM_E_PEER_LOST] = "peer lost",
    [-UCOMM_E_TOO_SMALL] = "buffer too small",
    [-UCOMM_E_DEVICE] = "CUDA error",
    [-UCOMM_E_DENIED] = "access denied",
    [-UCOMM_E_REVOKED] = "key revoked",
};

const char *ucomm_strerror(int status)
{
    return status <= 0 && status > -(int)COUNT_OF(texts) ? texts[-status] : "unknown status";
}
