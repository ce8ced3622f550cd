using System;
using System.Collections.Generic;

namespace Throng
{
    /// <summary>
    /// Shows the effect of a player's inputs at once. At each frame it takes the state of the player's
    /// entity, and applies to it again the inputs that the world has neither applied nor refused.
    /// </summary>
    /// <typeparam name="TState">What the input changes. The step must not change a state in place.</typeparam>
    /// <typeparam name="TInput">The input.</typeparam>
    public sealed class Predictor<TState, TInput> : IDisposable
        where TInput : IWritable
    {
        private readonly Client client;
        private readonly Func<Entity, TState> read;
        private readonly Func<TState, TInput, TState> step;
        private readonly Func<TState, Vec3> position;
        private readonly List<(ulong Sequence, TInput Input)> unapplied = new List<(ulong, TInput)>();

        private ulong entityId;
        // At correctedAt, the drawn position was this far from the predicted one.
        private Vec3 offset;
        private double correctedAt;

        /// <summary>Makes a predictor, before or after the client's first frame.</summary>
        /// <param name="client">A player's client.</param>
        /// <param name="read">Reads the state from the player's own entity.</param>
        /// <param name="step">Does to a state what the simulation's handler does.</param>
        /// <param name="position">Gives the part of a state that is drawn, and smoothed.</param>
        public Predictor(Client client, Func<Entity, TState> read, Func<TState, TInput, TState> step, Func<TState, Vec3> position)
        {
            this.client = client ?? throw new ArgumentNullException(nameof(client));
            this.read = read ?? throw new ArgumentNullException(nameof(read));
            this.step = step ?? throw new ArgumentNullException(nameof(step));
            this.position = position ?? throw new ArgumentNullException(nameof(position));
            Reconcile(null);
            client.Reconciling += Reconcile;
        }

        /// <summary>The time over which a correction is smoothed away.</summary>
        public TimeSpan Smoothing { get; set; } = TimeSpan.FromMilliseconds(100);

        /// <summary>A correction beyond this distance is drawn at once.</summary>
        public double SnapDistance { get; set; } = double.PositiveInfinity;

        /// <summary>A difference of position up to this distance is not a correction.</summary>
        public double Tolerance { get; set; } = 1e-6;

        /// <summary>If set, it says whether two states agree in what is not their position. If they do not, that is a correction too.</summary>
        public Func<TState, TState, bool> Agree { get; set; }

        /// <summary>Whether the player's entity is in view. While it is not, the state stays as it was.</summary>
        public bool Ready { get; private set; }

        /// <summary>The state after all inputs so far.</summary>
        public TState State { get; private set; }

        /// <summary>Where to draw the player now: the state's position, and what is left of the corrections.</summary>
        public Vec3 Position => entityId == 0 ? default : client.Mirror.Schema.Fold(position(State) + OffsetNow());

        /// <summary>How many frames have differed from what was predicted.</summary>
        public long Corrections { get; private set; }

        /// <summary>Sends an input as <see cref="Client.Send{T}"/> does, and applies it to the state unless that returns 0.</summary>
        public ulong Send(TInput input, double? seenTick = null)
        {
            // A step that throws must leave nothing sent.
            TState next = Ready ? step(State, input) : State;
            ulong sequence = client.Send(input, seenTick);
            if (sequence != 0)
            {
                unapplied.Add((sequence, input));
                State = next;
            }
            return sequence;
        }

        /// <summary>Stops following the client's frames.</summary>
        public void Dispose() => client.Reconciling -= Reconcile;

        private Vec3 OffsetNow()
        {
            double passed = client.Now() - correctedAt;
            return passed < Smoothing.TotalSeconds ? offset * (1 - passed / Smoothing.TotalSeconds) : default;
        }

        private void Reconcile(Frame frame)
        {
            // The client knows which inputs a frame, a refusal, a new session or a new schema has settled.
            for (int i = unapplied.Count - 1; i >= 0; i--)
            {
                if (!client.IsPending(unapplied[i].Sequence))
                {
                    unapplied.RemoveAt(i);
                }
            }
            Entity entity = client.Entity;
            if (entity == null)
            {
                Ready = false;
                return;
            }
            TState state = read(entity);
            foreach ((ulong _, TInput input) in unapplied)
            {
                state = step(state, input);
            }
            if (Ready && entity.Id == entityId)
            {
                Compare(State, state);
            }
            else
            {
                offset = default;
            }
            (State, Ready, entityId) = (state, true, entity.Id);
        }

        private void Compare(TState predicted, TState actual)
        {
            Vec3 error = client.Mirror.Schema.Towards(position(actual), position(predicted));
            if (error.Length <= Tolerance && (Agree == null || Agree(predicted, actual)))
            {
                return;
            }
            Corrections++;
            offset = error.Length <= Math.Min(SnapDistance, double.MaxValue) ? OffsetNow() + error : default;
            correctedAt = client.Now();
        }
    }
}
