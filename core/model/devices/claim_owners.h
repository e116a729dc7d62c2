/* What the model must be told of the pods that own claims, since it keeps only bound pods. */
#ifndef PR_MODEL_DEVICES_CLAIM_OWNERS_H
#define PR_MODEL_DEVICES_CLAIM_OWNERS_H

#include "model/cluster.h"

#endif
