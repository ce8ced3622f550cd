// Plays through the C# client. The Go package clients describes its commands and lines.

using System;
using System.Collections.Concurrent;
using System.Globalization;
using System.IO;
using System.Linq;
using System.Text;
using System.Threading;
using NamespaceSchema;
using Throng;

internal static class Driver
{
    private static void Main(string[] args)
    {
        CultureInfo.DefaultThreadCurrentCulture = CultureInfo.CurrentCulture = CultureInfo.InvariantCulture;
        Console.SetOut(new StreamWriter(Console.OpenStandardOutput(), new UTF8Encoding(false)) { AutoFlush = true });
        using Client client = Connect(args[0], args[1], args.Skip(2).ToArray());
        Report(client);

        var commands = new ConcurrentQueue<string>();
        new Thread(() =>
        {
            while (Console.ReadLine() is string line)
            {
                commands.Enqueue(line);
            }
            Environment.Exit(1);
        })
        { IsBackground = true }.Start();

        while (client.Error == null)
        {
            while (commands.TryDequeue(out string line))
            {
                Obey(client, line.Split(' '));
            }
            client.Poll(TimeSpan.FromMilliseconds(20));
        }
        Say("closed", client.Error.Reason == "" ? client.Error.Message : client.Error.Reason);
    }

    private static Client Connect(string key, string token, string[] addresses)
    {
        var backend = new Backend(addresses, token);
        ulong session = backend.AdmitAsync(key).Result.Session;
        TimeSpan life = TimeSpan.FromSeconds(3);
        var options = new ClientOptions
        {
            Refresh = async cancel =>
            {
                Admission renewed = await backend.RenewAsync(key, session, life, cancel);
                life = TimeSpan.Zero;
                Say("token");
                return renewed.Token;
            },
        };
        options.Addresses.AddRange(addresses);
        return new Client(options);
    }

    private static void Report(Client client)
    {
        client.Refused += refusal => Say("refused", refusal.Sequence, refusal.Code, refusal.Message);
        client.EventReceived += received =>
        {
            if (received.TryGet(out EventEvent v))
            {
                Say("event", v.Class, v.MaxHp, v.MaxHp_2, v.ABC, v.LineBreak, v.SummaryXYS, v.X9lives, v.GrU00F6U00DFe, v.Proto.Count, v.Send,
                    string.Join(",", v.Items.Select(item => item.Count)), string.Join(",", v.Pair), v.Gone, v.Old);
            }
        };
        client.FrameApplied += frame =>
        {
            if (client.Entity is Entity me)
            {
                Say("frame", frame.Tick, frame.Full, frame.Applied, client.Node, me.Id, me.Get<Position>().X, me.Get<Walk>().Steps, client.Mirror.Entities.Count);
            }
        };
    }

    private static void Obey(Client client, string[] command)
    {
        switch (command[0])
        {
            case "move":
                client.Send(new MoveInput { Dx = int.Parse(command[1]), Flair = 1 });
                break;
            case "echo":
                client.Send(new FuncInput
                {
                    Class = -300,
                    MaxHp = 1,
                    MaxHp_2 = 2,
                    ABC = "\u00e9\"x",
                    LineBreak = true,
                    SummaryXYS = 1.5f,
                    X9lives = -70000,
                    GrU00F6U00DFe = ulong.MaxValue,
                    Proto = { Count = 5 },
                    Send = 4294967301,
                    Pair = new sbyte[] { -1, 2 },
                    Gone = 10,
                    Old = 6,
                    Items = new[] { new FuncInputItems { Count = 8 }, new FuncInputItems { Count = 9 } },
                });
                break;
            case "show" when client.Entity != null && client.Mirror.TryGetGlobal(out DefaultGlobal g):
                Class v = client.Entity.Get<Class>();
                Say("shown", v.Class_2, v.MaxHp, v.MaxHp_2, v.ABC, v.LineBreak, v.SummaryXYS, v.X9lives, v.GrU00F6U00DFe, v.Proto.Count, v.Send,
                    string.Join(",", v.Items.Select(item => item.Count)), string.Join(",", v.Pair), v.Gone, v.Old,
                    "|", g.Class, g.MaxHp, g.MaxHp_2, g.ABC, g.LineBreak, g.SummaryXYS, g.X9lives, g.GrU00F6U00DFe, g.Proto.Count, g.Send,
                    string.Join(",", g.Items.Select(item => item.Count)), string.Join(",", g.Pair), g.Gone, g.Old);
                break;
            case "leave":
                client.Leave();
                break;
        }
    }

    private static void Say(params object[] words) => Console.WriteLine(string.Join(" ", words.Select(word => word is bool truth ? (truth ? "true" : "false") : word)));
}
