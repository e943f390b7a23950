#include "collector/protocols/fix/fix_tags.h"

#include <string.h>
#include <strings.h>

#include "base/memory.h"
#include "base/text.h"

struct named_tag {
    uint32_t tag;
    const char *name;
};

/* In order of tag, as FIX 4.4 and later name them. */
// clang-format off
static const struct named_tag names[] = {
    {1, "Account"}, {2, "AdvId"}, {3, "AdvRefID"}, {4, "AdvSide"}, {5, "AdvTransType"}, {6, "AvgPx"}, {7, "BeginSeqNo"},
    {8, "BeginString"}, {9, "BodyLength"}, {10, "CheckSum"}, {11, "ClOrdID"}, {12, "Commission"}, {13, "CommType"},
    {14, "CumQty"}, {15, "Currency"}, {16, "EndSeqNo"}, {17, "ExecID"}, {18, "ExecInst"}, {19, "ExecRefID"},
    {20, "ExecTransType"}, {21, "HandlInst"}, {22, "SecurityIDSource"}, {23, "IOIID"}, {25, "IOIQltyInd"},
    {26, "IOIRefID"}, {27, "IOIQty"}, {28, "IOITransType"}, {29, "LastCapacity"}, {30, "LastMkt"}, {31, "LastPx"},
    {32, "LastQty"}, {33, "NoLinesOfText"}, {34, "MsgSeqNum"}, {35, "MsgType"}, {36, "NewSeqNo"}, {37, "OrderID"},
    {38, "OrderQty"}, {39, "OrdStatus"}, {40, "OrdType"}, {41, "OrigClOrdID"}, {42, "OrigTime"}, {43, "PossDupFlag"},
    {44, "Price"}, {45, "RefSeqNum"}, {47, "Rule80A"}, {48, "SecurityID"}, {49, "SenderCompID"}, {50, "SenderSubID"},
    {52, "SendingTime"}, {53, "Quantity"}, {54, "Side"}, {55, "Symbol"}, {56, "TargetCompID"}, {57, "TargetSubID"},
    {58, "Text"}, {59, "TimeInForce"}, {60, "TransactTime"}, {61, "Urgency"}, {62, "ValidUntilTime"}, {63, "SettlType"},
    {64, "SettlDate"}, {65, "SymbolSfx"}, {66, "ListID"}, {67, "ListSeqNo"}, {68, "TotNoOrders"}, {69, "ListExecInst"},
    {70, "AllocID"}, {71, "AllocTransType"}, {72, "RefAllocID"}, {73, "NoOrders"}, {74, "AvgPxPrecision"},
    {75, "TradeDate"}, {76, "ExecBroker"}, {77, "PositionEffect"}, {78, "NoAllocs"}, {79, "AllocAccount"},
    {80, "AllocQty"}, {81, "ProcessCode"}, {89, "Signature"}, {90, "SecureDataLen"}, {91, "SecureData"},
    {93, "SignatureLength"}, {94, "EmailType"}, {95, "RawDataLength"}, {96, "RawData"}, {97, "PossResend"},
    {98, "EncryptMethod"}, {99, "StopPx"}, {100, "ExDestination"}, {102, "CxlRejReason"}, {103, "OrdRejReason"},
    {104, "IOIQualifier"}, {106, "Issuer"}, {107, "SecurityDesc"}, {108, "HeartBtInt"}, {109, "ClientID"},
    {110, "MinQty"}, {111, "MaxFloor"}, {112, "TestReqID"}, {113, "ReportToExch"}, {114, "LocateReqd"},
    {115, "OnBehalfOfCompID"}, {116, "OnBehalfOfSubID"}, {117, "QuoteID"}, {118, "NetMoney"}, {119, "SettlCurrAmt"},
    {120, "SettlCurrency"}, {121, "ForexReq"}, {122, "OrigSendingTime"}, {123, "GapFillFlag"}, {124, "NoExecs"},
    {126, "ExpireTime"}, {127, "DKReason"}, {128, "DeliverToCompID"}, {129, "DeliverToSubID"}, {130, "IOINaturalFlag"},
    {131, "QuoteReqID"}, {132, "BidPx"}, {133, "OfferPx"}, {134, "BidSize"}, {135, "OfferSize"}, {140, "PrevClosePx"},
    {141, "ResetSeqNumFlag"}, {142, "SenderLocationID"}, {143, "TargetLocationID"}, {144, "OnBehalfOfLocationID"},
    {145, "DeliverToLocationID"}, {146, "NoRelatedSym"}, {147, "Subject"}, {148, "Headline"}, {149, "URLLink"},
    {150, "ExecType"}, {151, "LeavesQty"}, {152, "CashOrderQty"}, {167, "SecurityType"}, {168, "EffectiveTime"},
    {188, "BidSpotRate"}, {189, "BidForwardPoints"}, {190, "OfferSpotRate"}, {191, "OfferForwardPoints"},
    {192, "OrderQty2"}, {193, "SettlDate2"}, {194, "LastSpotRate"}, {195, "LastForwardPoints"},
    {198, "SecondaryOrderID"}, {200, "MaturityMonthYear"}, {201, "PutOrCall"}, {202, "StrikePrice"},
    {203, "CoveredOrUncovered"}, {204, "CustomerOrFirm"}, {205, "MaturityDay"}, {206, "OptAttribute"},
    {207, "SecurityExchange"}, {210, "MaxShow"}, {211, "PegOffsetValue"}, {212, "XmlDataLen"}, {213, "XmlData"},
    {231, "ContractMultiplier"}, {262, "MDReqID"}, {263, "SubscriptionRequestType"}, {264, "MarketDepth"},
    {265, "MDUpdateType"}, {266, "AggregatedBook"}, {267, "NoMDEntryTypes"}, {268, "NoMDEntries"}, {269, "MDEntryType"},
    {270, "MDEntryPx"}, {271, "MDEntrySize"}, {272, "MDEntryDate"}, {273, "MDEntryTime"}, {274, "TickDirection"},
    {275, "MDMkt"}, {276, "QuoteCondition"}, {277, "TradeCondition"}, {278, "MDEntryID"}, {279, "MDUpdateAction"},
    {280, "MDEntryRefID"}, {281, "MDReqRejReason"}, {282, "MDEntryOriginator"}, {290, "MDEntryPositionNo"},
    {295, "NoQuoteEntries"}, {296, "NoQuoteSets"}, {297, "QuoteStatus"}, {298, "QuoteCancelType"},
    {299, "QuoteEntryID"}, {300, "QuoteRejectReason"}, {301, "QuoteResponseLevel"}, {302, "QuoteSetID"},
    {303, "QuoteRequestType"}, {320, "SecurityReqID"}, {321, "SecurityRequestType"}, {322, "SecurityResponseID"},
    {323, "SecurityResponseType"}, {324, "SecurityStatusReqID"}, {325, "UnsolicitedIndicator"},
    {326, "SecurityTradingStatus"}, {335, "TradSesReqID"}, {336, "TradingSessionID"}, {337, "ContraTrader"},
    {340, "TradSesStatus"}, {346, "NumberOfOrders"}, {347, "MessageEncoding"}, {354, "EncodedTextLen"},
    {355, "EncodedText"}, {369, "LastMsgSeqNumProcessed"}, {371, "RefTagID"}, {372, "RefMsgType"},
    {373, "SessionRejectReason"}, {375, "ContraBroker"}, {376, "ComplianceID"}, {377, "SolicitedFlag"},
    {378, "ExecRestatementReason"}, {379, "BusinessRejectRefID"}, {380, "BusinessRejectReason"}, {381, "GrossTradeAmt"},
    {382, "NoContraBrokers"}, {383, "MaxMessageSize"}, {386, "NoTradingSessions"}, {387, "TotalVolumeTraded"},
    {423, "PriceType"}, {432, "ExpireDate"}, {434, "CxlRejResponseTo"}, {439, "ClearingFirm"}, {440, "ClearingAccount"},
    {442, "MultiLegReportingType"}, {447, "PartyIDSource"}, {448, "PartyID"}, {452, "PartyRole"}, {453, "NoPartyIDs"},
    {454, "NoSecurityAltID"}, {455, "SecurityAltID"}, {456, "SecurityAltIDSource"}, {460, "Product"}, {461, "CFICode"},
    {464, "TestMessageIndicator"}, {526, "SecondaryClOrdID"}, {527, "SecondaryExecID"}, {528, "OrderCapacity"},
    {529, "OrderRestrictions"}, {530, "MassCancelRequestType"}, {531, "MassCancelResponse"}, {537, "QuoteType"},
    {541, "MaturityDate"}, {548, "CrossID"}, {549, "CrossType"}, {552, "NoSides"}, {553, "Username"}, {554, "Password"},
    {555, "NoLegs"}, {568, "TradeRequestID"}, {571, "TradeReportID"}, {581, "AccountType"}, {582, "CustOrderCapacity"},
    {583, "ClOrdLinkID"}, {584, "MassStatusReqID"}, {600, "LegSymbol"}, {625, "TradingSessionSubID"},
    {693, "QuoteRespID"}, {789, "NextExpectedMsgSeqNum"}, {790, "OrdStatusReqID"}, {797, "CopyMsgIndicator"},
    {851, "LastLiquidityInd"}, {880, "TrdMatchID"}, {923, "UserRequestID"}, {924, "UserRequestType"},
    {925, "NewPassword"}, {926, "UserStatus"}, {1003, "TradeID"}, {1028, "ManualOrderIndicator"},
    {1057, "AggressorIndicator"}, {1128, "ApplVerID"}, {1129, "CstmApplVerID"}, {1137, "DefaultApplVerID"},
    {1138, "DisplayQty"}, {1166, "QuoteMsgID"}, {1180, "ApplID"}, {1181, "ApplSeqNum"},
    {1400, "EncryptedPasswordMethod"}, {1401, "EncryptedPasswordLen"}, {1402, "EncryptedPassword"},
    {1403, "EncryptedNewPasswordLen"}, {1404, "EncryptedNewPassword"}, {1409, "SessionStatus"},
    {2422, "OrderRequestID"},
};
// clang-format on

static const struct named_tag older_names[] = {
    {22, "IDSource"}, {32, "LastShares"}, {53, "Shares"}, {63, "SettlmntTyp"}, {64, "FutSettDate"}, {77, "OpenClose"},
};

static int compare_tags(const void *tag, const void *named)
{
    return (int)*(const uint32_t *)tag - (int)((const struct named_tag *)named)->tag;
}

const char *fix_tag_name(uint32_t tag)
{
    const struct named_tag *found = bsearch(&tag, names, COUNT_OF(names), sizeof *names, compare_tags);
    return found ? found->name : NULL;
}

static uint32_t find_in(const struct named_tag *table, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (strcasecmp(table[i].name, name) == 0)
            return table[i].tag;
    return 0;
}

uint32_t fix_tag_find(const char *name)
{
    uint64_t number;
    if (text_to_number(name, strlen(name), &number))
        return number <= MAX_FIX_TAG ? number : 0;
    uint32_t tag = find_in(names, COUNT_OF(names), name);
    return tag ? tag : find_in(older_names, COUNT_OF(older_names), name);
}

bool fix_tag_is_secret(uint32_t tag, bool in_logon)
{
    enum {
        SECURE_DATA = 91,
        RAW_DATA = 96,
        PASSWORD = 554,
        NEW_PASSWORD = 925,
        ENCRYPTED = 1402,
        ENCRYPTED_NEW = 1404
    };
    if (tag == RAW_DATA || tag == SECURE_DATA) /* where passwords went before FIX 4.3 */
        return in_logon;
    return tag == PASSWORD || tag == NEW_PASSWORD || tag == ENCRYPTED || tag == ENCRYPTED_NEW;
}
