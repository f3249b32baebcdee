/* The real fabric: one libfabric endpoint. */
#include "daemon/fabric/ofi.h"
#include "daemon/fabric/choose.h"

#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uthash.h>

#define BATCH 16

struct operation {
    struct fi_context2 context; /* The provider's, until the completion. */
    struct lg_completion completion;
    struct operation *next_unused, *next;
};

struct registration {
    void *region;
    struct fid_mr *mr;
    UT_hash_handle hh;
};

struct ofi {
    struct lg_fabric base;
    struct fi_info *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *av;
    struct fid_cq *cq;
    struct fid_ep *ep;
    fi_addr_t *addresses; /* By peer. */
    struct operation *operations, *unused;
    struct registration *registrations;
};

static int failed(const struct ofi *ofi, const char *what, ssize_t rc, struct lg_error *err)
{
    if (rc == -FI_EAGAIN)
        return -EAGAIN;
    return lg_fail(err, -rc < FI_ERRNO_OFFSET ? (int)-rc : EIO, "provider %s cannot %s: %s%s",
                   ofi->base.provider, what, fi_strerror((int)-rc),
                   rc == -FI_ENOMEM || rc == -FI_EPERM               ? "; check `ulimit -l`"
                   : rc == -FI_EMFILE                                ? "; raise `ulimit -n`"
                   : rc == -FI_EADDRNOTAVAIL || rc == -FI_EADDRINUSE ? "; widen --ports"
                                                                     : "");
}

static int add_peer(struct lg_fabric *fabric, uint32_t peer, const uint8_t *address,
                    struct lg_error *err)
{
    struct ofi *ofi = (struct ofi *)fabric;
    int rc = fi_av_insert(ofi->av, address, 1, &ofi->addresses[peer], 0, nullptr);

    return rc == 1 ? 0 : failed(ofi, "use a peer's address", rc < 0 ? rc : -FI_EINVAL, err);
}

static int register_region(struct ofi *ofi, const struct lg_transfer *transfer, struct fid_mr **mr)
{
    int rc = fi_mr_reg(ofi->domain, transfer->region, transfer->region_bytes, FI_SEND | FI_RECV, 0,
                       HASH_COUNT(ofi->registrations), 0, mr, nullptr);

    if (rc || !(ofi->info->domain_attr->mr_mode & FI_MR_ENDPOINT))
        return rc;
    if ((rc = fi_mr_bind(*mr, &ofi->ep->fid, 0)) || (rc = fi_mr_enable(*mr)))
        fi_close(&(*mr)->fid);
    return rc;
}

static int describe(struct ofi *ofi, const struct lg_transfer *transfer, void **descriptor)
{
    struct registration *known;
    int rc;

    *descriptor = nullptr;
    if (!(ofi->info->domain_attr->mr_mode & FI_MR_LOCAL))
        return 0;
    HASH_FIND_PTR(ofi->registrations, &transfer->region, known);
    if (!known) {
        if (!(known = calloc(1, sizeof(*known))))
            return -FI_ENOMEM;
        if ((rc = register_region(ofi, transfer, &known->mr))) {
            free(known);
            return rc;
        }
        known->region = transfer->region;
        HASH_ADD_PTR(ofi->registrations, region, known);
    }
    *descriptor = fi_mr_desc(known->mr);
    return 0;
}

static int post(struct ofi *ofi, const struct lg_transfer *transfer, bool receive, uint32_t peer,
                struct lg_error *err)
{
    struct operation *operation = ofi->unused;
    void *descriptor;
    ssize_t rc = describe(ofi, transfer, &descriptor);

    if (rc)
        return failed(ofi, "register memory", rc, err);
    if (!operation) {
        if (!(operation = calloc(1, sizeof(*operation))))
            return lg_fail(err, ENOMEM, "the engine is out of memory");
        operation->next = ofi->operations;
        ofi->operations = ofi->unused = operation;
    }
    operation->completion =
        (struct lg_completion){transfer->region, .peer = peer, .received = receive};
    rc = receive ? fi_recv(ofi->ep, transfer->data, transfer->bytes, descriptor, FI_ADDR_UNSPEC,
                           operation)
                 : fi_send(ofi->ep, transfer->data, transfer->bytes, descriptor,
                           ofi->addresses[peer], operation);
    if (rc)
        return failed(ofi, receive ? "receive" : "send", rc, err);
    ofi->unused = operation->next_unused;
    return 0;
}

static int send_to(struct lg_fabric *fabric, uint32_t peer, const struct lg_transfer *transfer,
                   struct lg_error *err)
{
    struct ofi *ofi = (struct ofi *)fabric;
    ssize_t rc;

    if (transfer->bytes > ofi->info->tx_attr->inject_size)
        return post(ofi, transfer, false, peer, err);
    rc = fi_inject(ofi->ep, transfer->data, transfer->bytes, ofi->addresses[peer]);
    return rc ? failed(ofi, "send", rc, err) : 1;
}

static int receive(struct lg_fabric *fabric, const struct lg_transfer *transfer,
                   struct lg_error *err)
{
    return post((struct ofi *)fabric, transfer, true, 0, err);
}

static struct lg_completion retire(struct ofi *ofi, struct operation *operation, size_t bytes,
                                   int error)
{
    operation->completion.bytes = bytes;
    operation->completion.error = error;
    operation->next_unused = ofi->unused;
    ofi->unused = operation;
    return operation->completion;
}

static int poll_completions(struct lg_fabric *fabric, struct lg_completion *out, int most,
                            struct lg_error *err)
{
    struct ofi *ofi = (struct ofi *)fabric;
    struct fi_cq_msg_entry entries[BATCH];
    ssize_t count;

    /* With a stale EAGAIN, net and tcp never close a connection that ends before its greeting. */
    errno = 0;
    while ((count = fi_cq_read(ofi->cq, entries, lg_min((uint64_t)most, BATCH))) == -FI_EAVAIL) {
        struct fi_cq_err_entry entry = {};

        if ((count = fi_cq_readerr(ofi->cq, &entry, 0)) < 0)
            break;
        /* A failed inject has no operation. Its frame is missed by its acknowledgement. */
        if (entry.op_context) {
            *out = retire(ofi, entry.op_context, 0,
                          entry.err > 0 && entry.err < FI_ERRNO_OFFSET ? entry.err : EIO);
            return 1;
        }
    }
    if (count < 0)
        return count == -FI_EAGAIN ? 0 : failed(ofi, "report completions", count, err);
    for (ssize_t i = 0; i < count; i++)
        out[i] = retire(ofi, entries[i].op_context, entries[i].len, 0);
    return (int)count;
}

static bool may_sleep(struct lg_fabric *fabric)
{
    struct ofi *ofi = (struct ofi *)fabric;
    struct fid *cq = &ofi->cq->fid;

    return fabric->wait_fd < 0 || fi_trywait(ofi->fabric, &cq, 1) != -FI_EAGAIN;
}

/* Each of libfabric's objects starts with its fid. */
static void close_object(void *object)
{
    if (object)
        fi_close(object);
}

static void close_ofi(struct lg_fabric *fabric)
{
    struct ofi *ofi = (struct ofi *)fabric;
    struct registration *registration = ofi->registrations;

    close_object(ofi->ep);
    HASH_CLEAR(hh, ofi->registrations);
    for (struct registration *next; registration; registration = next) {
        next = registration->hh.next;
        close_object(registration->mr);
        free(registration);
    }
    close_object(ofi->cq);
    close_object(ofi->av);
    close_object(ofi->domain);
    close_object(ofi->fabric);
    for (struct operation *operation = ofi->operations, *next; operation; operation = next) {
        next = operation->next;
        free(operation);
    }
    fi_freeinfo(ofi->info);
    free(ofi->addresses);
    free(ofi);
}

static int open_queue(struct ofi *ofi)
{
    /* psm2 and psm3 accept a descriptor, but traffic does not make it readable. */
    bool wakes =
        lg_ofi_is(ofi->info, "tcp") || lg_ofi_is(ofi->info, "net") || lg_ofi_is(ofi->info, "verbs");
    struct fi_cq_attr attributes = {.format = FI_CQ_FORMAT_MSG,
                                    .wait_obj = wakes ? FI_WAIT_FD : FI_WAIT_NONE};
    int rc = fi_cq_open(ofi->domain, &attributes, &ofi->cq, nullptr);

    return rc || !wakes ? rc : fi_control(&ofi->cq->fid, FI_GETWAIT, &ofi->base.wait_fd);
}

static int open_endpoint(struct ofi *ofi, uint32_t peers)
{
    struct fi_av_attr av = {.type = FI_AV_TABLE, .count = peers};
    size_t bytes = sizeof(ofi->base.address);
    int rc;

    if (!(ofi->addresses = calloc(peers, sizeof(*ofi->addresses))))
        return -FI_ENOMEM;
    if ((rc = fi_fabric(ofi->info->fabric_attr, &ofi->fabric, nullptr)) ||
        (rc = fi_domain(ofi->fabric, ofi->info, &ofi->domain, nullptr)) ||
        (rc = fi_av_open(ofi->domain, &av, &ofi->av, nullptr)) || (rc = open_queue(ofi)) ||
        (rc = fi_endpoint(ofi->domain, ofi->info, &ofi->ep, nullptr)) ||
        (rc = fi_ep_bind(ofi->ep, &ofi->av->fid, 0)) ||
        (rc = fi_ep_bind(ofi->ep, &ofi->cq->fid, FI_TRANSMIT | FI_RECV)) ||
        (rc = fi_enable(ofi->ep)))
        return rc;
    return fi_getname(&ofi->ep->fid, ofi->base.address, &bytes);
}

int lg_ofi_open(const struct lg_fabric_request *request, struct lg_fabric **fabric,
                struct lg_error *err)
{
    struct fi_info *info;
    struct ofi *ofi;
    int rc = lg_ofi_choose(request, &info, err);

    if (rc < 0)
        return rc;
    if (!(ofi = calloc(1, sizeof(*ofi)))) {
        fi_freeinfo(info);
        return lg_fail(err, ENOMEM, "the engine is out of memory");
    }
    ofi->info = info;
    ofi->base = (struct lg_fabric){.version = fi_version(),
                                   .protocol = info->ep_attr->protocol,
                                   .most_bytes = info->ep_attr->max_msg_size,
                                   .wait_fd = -1,
                                   .add_peer = add_peer,
                                   .send = send_to,
                                   .receive = receive,
                                   .poll = poll_completions,
                                   .may_sleep = may_sleep,
                                   .close = close_ofi};
    snprintf(ofi->base.provider, sizeof(ofi->base.provider), "%s", info->fabric_attr->prov_name);
    snprintf(ofi->base.interface, sizeof(ofi->base.interface), "%s", info->domain_attr->name);
    if ((rc = open_endpoint(ofi, request->peers))) {
        rc = failed(ofi, "open an endpoint", rc == -FI_EAGAIN ? -FI_EBUSY : rc, err);
        close_ofi(&ofi->base);
        return rc;
    }
    *fabric = &ofi->base;
    return 0;
}
