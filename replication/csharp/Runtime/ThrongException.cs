using System;

namespace Throng
{
    /// <summary>A node's refusal, or the loss of a connection.</summary>
    public sealed class ThrongException : Exception
    {
        internal ThrongException(string code, string message, string reason = "", ulong sequence = 0, Exception cause = null)
            : base(message, cause)
        {
            Code = code;
            Reason = reason;
            Sequence = sequence;
        }

        /// <summary>A Connect error code, such as "unauthenticated". A frame that cannot be decoded has "data_loss".</summary>
        public string Code { get; }

        /// <summary>Why a session is over: "left", "kicked", "replaced", "timeout", "destroyed", "reconnected" or "over". Otherwise empty.</summary>
        public string Reason { get; }

        /// <summary>The sequence of a refused input, or 0.</summary>
        public ulong Sequence { get; }

        /// <summary>Whether trying again, perhaps on another node, could end otherwise.</summary>
        public bool Temporary => Code is "unavailable" or "resource_exhausted" or "canceled" or "deadline_exceeded";

        internal static ThrongException From(JsonTree refusal)
        {
            string code = refusal["code"].AsString("unknown");
            return new ThrongException(code, refusal["message"].AsString(code), refusal["reason"].AsString(), refusal["sequence"].AsUInt64());
        }

        internal static ThrongException Unavailable(string message, Exception cause = null) => new ThrongException("unavailable", message, cause: cause);

        internal static ThrongException Malformed(string why) => new ThrongException("data_loss", "malformed frame: " + why);
    }
}
