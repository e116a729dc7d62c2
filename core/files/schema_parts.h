/* Shorthand for the schema's tables, and the parts that several of them use. */
#ifndef PR_FILES_SCHEMA_PARTS_H
#define PR_FILES_SCHEMA_PARTS_H

#include <stddef.h>

#include "files/schema.h"

#define SCHEMA(...) (&(const struct pr_schema){ __VA_ARGS__ })
#define ANY SCHEMA(.form = PR_FORM_ANY)
#define TEXT SCHEMA(.form = PR_FORM_TEXT)
#define TIME SCHEMA(.form = PR_FORM_TIME)
#define QUANTITY SCHEMA(.form = PR_FORM_QUANTITY)
#define INTEGER SCHEMA(.form = PR_FORM_INTEGER)
#define BOOLEAN SCHEMA(.form = PR_FORM_BOOLEAN)
#define WORD(choices) SCHEMA(.form = PR_FORM_WORD, .words = (choices))
#define OPEN_WORD(choices) SCHEMA(.form = PR_FORM_OPEN_WORD, .words = (choices))
#define LIST(of) SCHEMA(.form = PR_FORM_LIST, .member = (of))
#define MAP(of) SCHEMA(.form = PR_FORM_MAP, .member = (of))
#define NAME SCHEMA(.form = PR_FORM_NAME)
#define LABEL SCHEMA(.form = PR_FORM_LABEL, .most = 63)
#define LABELS SCHEMA(.form = PR_FORM_MAP, .member = LABEL, .keys = PR_KEYS_LABELS)
#define RESOURCES SCHEMA(.form = PR_FORM_MAP, .member = QUANTITY, .keys = PR_KEYS_RESOURCES)
#define POD_RESOURCES SCHEMA(.form = PR_FORM_MAP, .member = QUANTITY, .keys = PR_KEYS_POD_RESOURCES)

/* clang-format off */
#define FIELD(key, of) { .name = (key), .schema = (of) }
#define NEEDED(key, of) { .name = (key), .schema = (of), .required = true }
#define DEFAULTED(key, of, json) { .name = (key), .schema = (of), .default_json = (json) }
#define FIELDS(...) \
    .form = PR_FORM_FIELDS, .fields = (const struct pr_schema_field[]){ __VA_ARGS__, { 0 } }
/* clang-format on */
#define STRUCT(...) SCHEMA(FIELDS(__VA_ARGS__))

#define OBJECT(...)                                                                                \
    FIELDS(FIELD("apiVersion", TEXT), FIELD("kind", TEXT),                                         \
           NEEDED("metadata", &pr_metadata_schema), __VA_ARGS__)
#define POD_TEMPLATE                                                                               \
    FIELDS(FIELD("metadata", &pr_metadata_schema), NEEDED("spec", &pr_pod_spec_schema))

#define EFFECTS WORD("NoSchedule PreferNoSchedule NoExecute")
#define ACCESS_MODES LIST(WORD("ReadWriteOnce ReadOnlyMany ReadWriteMany ReadWriteOncePod"))

/* Those that no table spells out. */
#define OTHER_VOLUME_SOURCES                                                                       \
    "awsElasticBlockStore azureDisk azureFile cephfs cinder fc flexVolume flocker "                \
    "gcePersistentDisk glusterfs hostPath iscsi nfs photonPersistentDisk portworxVolume quobyte "  \
    "rbd scaleIO storageos vsphereVolume"

extern const struct pr_schema pr_metadata_schema, pr_label_selector_schema, pr_node_selector_schema,
    pr_toleration_schema, pr_condition_schema, pr_claim_spec_schema, pr_template_schema,
    pr_pod_spec_schema, pr_pod_schema;

#endif
