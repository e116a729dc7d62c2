/* IP addresses and CIDR ranges. Each is 4 or 16 bytes, and then its prefix length. */
#include <arpa/inet.h>
#include <stdlib.h>

#include "cel/functions.h"

enum address_class {
    UNSPECIFIED,
    LOOPBACK,
    LINK_LOCAL_UNICAST,
    LINK_LOCAL_MULTICAST,
    OTHER_MULTICAST,
    GLOBAL_UNICAST,
};

static unsigned prefix_of(struct pr_cel_value address)
{
    return (unsigned char)address.text[address.length - 1];
}

static struct pr_cel_value parse(struct pr_cel_run *run, enum pr_cel_type type,
                                 struct pr_cel_value text)
{
    bool is_v6 = strchr(text.text, ':');
    size_t size = is_v6 ? 16 : 4, length = strcspn(text.text, "/");
    struct pr_cel_value digits = pr_cel_capture(run, "^[^/]*/(0|[1-9]\\d{0,2})$", text, 1);
    unsigned long prefix = digits.type == PR_CEL_STRING ? strtoul(digits.text, NULL, 10) : 8 * size;
    union {
        struct in6_addr v6;
        char bytes[17];
    } address;

    if ((type == PR_CEL_CIDR ? digits.type != PR_CEL_STRING : length != text.length) ||
        prefix > 8 * size ||
        inet_pton(is_v6 ? AF_INET6 : AF_INET,
                  pr_cel_text(run, PR_CEL_STRING, text.text, length).text, &address) != 1 ||
        (is_v6 && IN6_IS_ADDR_V4MAPPED(&address.v6)))
        return pr_cel_error(run, "\"%s\" is no %s", text.text, pr_cel_type_name(type));
    address.bytes[size] = (char)prefix;
    return pr_cel_text(run, type, address.bytes, size + 1);
}

struct pr_cel_value pr_cel_address_text(struct pr_cel_run *run, struct pr_cel_value address)
{
    char written[INET6_ADDRSTRLEN];
    const char *text =
        inet_ntop(address.length > 5 ? AF_INET6 : AF_INET, address.text, written, sizeof written);

    if (!text)
        return pr_cel_error(run, "cannot write an address");
    if (address.type == PR_CEL_CIDR)
        text = pr_cel_printf(run, "%s/%u", text, prefix_of(address));
    return pr_cel_text(run, PR_CEL_STRING, text, strlen(text));
}

/* The first `kept` bits, and then zeros. */
static struct pr_cel_value remake(struct pr_cel_run *run, enum pr_cel_type type,
                                  struct pr_cel_value address, size_t kept)
{
    unsigned char bytes[17] = { 0 };

    for (size_t bit = 0; bit < kept; bit++)
        bytes[bit / 8] |= address.text[bit / 8] & 0x80 >> bit % 8;
    bytes[address.length - 1] = (unsigned char)kept;
    return pr_cel_text(run, type, (const char *)bytes, address.length);
}

static struct pr_cel_value ip(const struct pr_cel_call *call)
{
    return pr_cel_parsed(call, parse(call->run, PR_CEL_IP, call->args[0]));
}

static struct pr_cel_value cidr(const struct pr_cel_call *call)
{
    return pr_cel_parsed(call, parse(call->run, PR_CEL_CIDR, call->args[0]));
}

static struct pr_cel_value is_canonical(const struct pr_cel_call *call)
{
    struct pr_cel_value address = parse(call->run, PR_CEL_IP, call->args[0]);

    if (address.type == PR_CEL_ERROR)
        return address;
    return pr_cel_bool(
        pr_cel_equal(call->run, pr_cel_address_text(call->run, address), call->args[0]));
}

/* The variant is the type of what is looked for. */
static struct pr_cel_value contains(const struct pr_cel_call *call)
{
    struct pr_cel_value range = call->args[0], part = call->args[1];

    if (part.type == PR_CEL_STRING &&
        (part = parse(call->run, call->variant, part)).type == PR_CEL_ERROR)
        return part;
    return pr_cel_bool(part.length == range.length && prefix_of(part) >= prefix_of(range) &&
                       pr_cel_equal(call->run,
                                    remake(call->run, PR_CEL_CIDR, range, prefix_of(range)),
                                    remake(call->run, PR_CEL_CIDR, part, prefix_of(range))));
}

/* The variant is the type of the result: the address, the masked range, or the prefix length. */
static struct pr_cel_value part_of_range(const struct pr_cel_call *call)
{
    struct pr_cel_value range = call->args[0];

    if (call->variant == PR_CEL_INT)
        return pr_cel_whole(PR_CEL_INT, prefix_of(range));
    return remake(call->run, call->variant, range,
                  call->variant == PR_CEL_IP ? 8 * (range.length - 1) : prefix_of(range));
}

static struct pr_cel_value family(const struct pr_cel_call *call)
{
    return pr_cel_whole(PR_CEL_INT, call->args[0].length > 5 ? 6 : 4);
}

static enum address_class class_of(struct pr_cel_value address)
{
    static const unsigned char zeros[16];
    const unsigned char *bytes = (const unsigned char *)address.text;
    bool is_v6 = address.length > 5;

    if (memcmp(bytes, zeros, address.length - 1) == 0)
        return UNSPECIFIED;
    if (is_v6 ? memcmp(bytes, zeros, 15) == 0 && bytes[15] == 1 : bytes[0] == 127)
        return LOOPBACK;
    if (is_v6 ? bytes[0] == 0xfe && (bytes[1] & 0xc0) == 0x80 : bytes[0] == 169 && bytes[1] == 254)
        return LINK_LOCAL_UNICAST;
    if (is_v6 ? bytes[0] == 0xff && (bytes[1] & 0xf) == 2
              : bytes[0] == 224 && !bytes[1] && !bytes[2])
        return LINK_LOCAL_MULTICAST;
    if (is_v6 ? bytes[0] == 0xff
              : bytes[0] >> 4 == 0xe || memcmp(bytes, "\xff\xff\xff\xff", 4) == 0)
        return OTHER_MULTICAST;
    return GLOBAL_UNICAST;
}

static struct pr_cel_value is_of_class(const struct pr_cel_call *call)
{
    return pr_cel_bool((int)class_of(call->args[0]) == call->variant);
}

const struct pr_cel_function pr_cel_address_functions[] = {
    { "ip", "s", ip, PR_CEL_PARSE },
    { "isIP", "s", ip, PR_CEL_TEST },
    { "ip.isCanonical", "s", is_canonical, 0 },
    { ".family", "p", family, 0 },
    { ".isUnspecified", "p", is_of_class, UNSPECIFIED },
    { ".isLoopback", "p", is_of_class, LOOPBACK },
    { ".isLinkLocalUnicast", "p", is_of_class, LINK_LOCAL_UNICAST },
    { ".isLinkLocalMulticast", "p", is_of_class, LINK_LOCAL_MULTICAST },
    { ".isGlobalUnicast", "p", is_of_class, GLOBAL_UNICAST },
    { "cidr", "s", cidr, PR_CEL_PARSE },
    { "isCIDR", "s", cidr, PR_CEL_TEST },
    { ".containsIP", "cp", contains, PR_CEL_IP },
    { ".containsIP", "cs", contains, PR_CEL_IP },
    { ".containsCIDR", "cc", contains, PR_CEL_CIDR },
    { ".containsCIDR", "cs", contains, PR_CEL_CIDR },
    { ".ip", "c", part_of_range, PR_CEL_IP },
    { ".masked", "c", part_of_range, PR_CEL_CIDR },
    { ".prefixLength", "c", part_of_range, PR_CEL_INT },
    { 0 },
};
